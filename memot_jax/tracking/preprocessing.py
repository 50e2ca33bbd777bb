"""Turning an image into what a model's step takes. This needs no memory, so it may run ahead on other threads."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from memot_jax.appearance.cues import ImageCues, image_cues
from memot_jax.core.defaults import DEFAULT_DETECTOR, DeviceName
from memot_jax.core.errors import InputError
from memot_jax.core.types import Detections
from memot_jax.detectors.base import Detector, check_image, run_detector
from memot_jax.detectors.coco import COCO_CLASSES
from memot_jax.io.canvas import fit
from memot_jax.models.protocol import InputType, Model
from memot_jax.ops.products import Precision

if TYPE_CHECKING:
    from memot_jax.detectors.detr import DetrDetector


class ModelInputs(NamedTuple):
    """One frame, ready for a model's step."""

    inputs: dict[str, np.ndarray]
    scale: np.ndarray | None = None  # (w, h, w, h) of the image, if the model's boxes are in normalized coordinates
    cues: ImageCues | None = None  # for a model of boxes that uses the image too


class Preprocessor:
    """Runs the detector on an image, or fits the image into the canvas, as the model's input type requires.

    Args:
        model: the model that takes the result.
        detector: a callable, or where the built-in detector's weights are. None is the built-in one, from the hub.
        class_ids: the COCO classes for the built-in detector to find. None is all of them.
        precision: the built-in detector's.
        device: the built-in detector's.
        uses_images: whether a model of boxes gets `ImageCues`.
    """

    def __init__(
        self,
        model: Model,
        detector: Detector | str | Path | None,
        class_ids: Sequence[int] | None,
        precision: Precision | None,
        device: DeviceName | None,
        uses_images: bool,
    ) -> None:
        if callable(detector) and model.input_type is not InputType.BOXES:
            raise InputError("this model finds objects by itself; a detector of your own needs a model of boxes")
        self._model = model
        self._detector = detector
        self._class_ids = class_ids
        self._precision = precision
        self._device = device
        self.uses_images = uses_images

    @property
    def is_thread_safe(self) -> bool:
        """Whether several images may be processed at once. A user's detector is not assumed to allow that."""
        return not callable(self._detector)

    def __call__(self, image: ArrayLike) -> ModelInputs:
        """Returns the step's inputs for a uint8 [H, W, 3] RGB image."""
        pixels = check_image(image)
        model = self._model
        if model.input_type is InputType.BOXES:
            detections: Detections = run_detector(self._detector if callable(self._detector) else self._detr, pixels)
            return self.from_detections(detections, pixels)

        height, width, _ = pixels.shape
        scale = np.array([width, height, width, height], np.float32)
        if model.input_type is InputType.DETR_OUTPUTS:
            return ModelInputs(self._detr.memot_inputs(pixels, model.classes, model.config.image_size), scale)
        canvas, size = fit(Image.fromarray(pixels), model.config.image_size)
        return ModelInputs({"image": canvas, "size": size}, scale)

    def from_detections(self, detections: Detections, image: ArrayLike | None) -> ModelInputs:
        """Returns the step's inputs for a model of boxes, given a frame's detections, and its image or None."""
        if image is None or not self.uses_images:
            return ModelInputs(detections.arrays())
        return ModelInputs(detections.arrays(), cues=image_cues(check_image(image), detections.boxes))

    @functools.cached_property
    def _detr(self) -> "DetrDetector":
        # The hub's client is slow to import, and users who bring their own boxes never need it.
        from memot_jax.detectors.detr import DetrDetector
        from memot_jax.models.detr import DIM

        names = dict(enumerate(COCO_CLASSES))
        class_ids = self._class_ids if self._class_ids and self._model.input_type is InputType.BOXES else names
        return DetrDetector(
            classes=[names.get(class_id, str(class_id)) for class_id in class_ids],
            weights=str(self._detector or DEFAULT_DETECTOR),
            precision=self._precision,
            device=self._device,
            # Its embeddings were not trained for re-ID, so only a model that was built for them gets them.
            with_features=self._model.feature_size == DIM,
        )
