"""The built-in detector: DETR, trained on COCO, from the Hugging Face hub."""

import functools
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
from PIL import Image
from scipy.special import softmax

from memot_jax.core.defaults import DEFAULT_DETECTOR, DeviceName
from memot_jax.core.devices import Device, find_device
from memot_jax.core.errors import InputError, UnavailableError, warn_input
from memot_jax.core.geometry import to_corners
from memot_jax.core.types import Detections
from memot_jax.detectors.calibration import calibrate
from memot_jax.detectors.coco import COCO_CLASSES, SUPERCATEGORIES
from memot_jax.models.detr import Detr, Proposals
from memot_jax.models.protocol import Params
from memot_jax.ops.products import Precision, at_precision
from memot_jax.weights.detr import convert_detr
from memot_jax.weights.hub import open_checkpoint

MAX_SIDES = (800, 1333)  # the limits on a resized image's shorter and longer side, as in DETR's training
_NO_OBJECT = -1  # the column of the logits that stands for "no object"
_SATURATED_FRACTION = 0.95  # if this many of the queries hold an object, there are probably more objects than queries
# DETR takes a car for a truck in one frame and for a bus in the next. So a box of an unwanted class is kept if a wanted
# one has its supercategory, with this fraction of its score: enough to continue a track, and too little to confirm one.
_RELATED_CLASS_WEIGHT = 0.19
_LOADING = threading.Lock()  # makes threads that start together load the weights once


class _Weights(NamedTuple):
    params: Params
    class_columns: dict[str, int]  # each class's column in the logits


class DetrDetector:
    """Finds objects of COCO's classes with DETR. The weights are loaded on first use. Threads may share it.

    Args:
        classes: the names of the classes to find.
        weights: a name on the Hugging Face hub, or a folder with a copy.
        precision: "float32" or "bfloat16". The default is that of `default_precision`.
        device: "cpu", "gpu" or "tpu". The default is an accelerator, if JAX has one.
        with_features: whether the detections carry the decoder's 256-dimensional embeddings as their features.
    """

    class_names = COCO_CLASSES

    def __init__(
        self,
        classes: Iterable[str] = COCO_CLASSES,
        weights: str = DEFAULT_DETECTOR,
        precision: Precision | None = None,
        device: DeviceName | None = None,
        with_features: bool = False,
    ) -> None:
        self._classes = list(classes)
        if unknown := [name for name in self._classes if name not in COCO_CLASSES]:
            raise InputError(f"the detector has no class {unknown[0]!r}; it knows {', '.join(COCO_CLASSES)}")
        self._class_ids = np.array([COCO_CLASSES.index(name) for name in self._classes])
        groups = {SUPERCATEGORIES[name] for name in self._classes}
        self._related = [name for name in COCO_CLASSES if SUPERCATEGORIES[name] in groups and name not in self._classes]
        self._weights_name = weights
        self._device = find_device(device)
        self._precision = precision or default_precision(self._device.platform)
        self._with_features = with_features

    def __call__(self, image: np.ndarray) -> Detections:
        """Returns the objects in a uint8 [H, W, 3] RGB image, after NMS and with calibrated scores."""
        raw = self.raw_detections(image)
        assert raw.classes is not None
        assert raw.features is not None
        rows, scores = calibrate(raw.boxes * resize_factor(image.shape), raw.scores, raw.classes)
        features = raw.features[rows] if self._with_features else None
        return Detections(raw.boxes[rows], scores, raw.classes[rows], features)

    def raw_detections(self, image: np.ndarray) -> Detections:
        """Returns a detection for every query, with the likeliest of the wanted classes.

        Its score is DETR's probability of any wanted class, since DETR is often surer of an object than of its class.
        """
        proposals = self.propose(image)
        columns = self._weights().class_columns
        all_probabilities = _class_probabilities(proposals)
        probabilities = all_probabilities[:, [columns[name] for name in self._classes]]
        related_probabilities = all_probabilities[:, [columns[name] for name in self._related]].sum(axis=1)
        height, width, _ = image.shape
        return Detections(
            boxes=to_corners(np.asarray(proposals.boxes)) * np.array([width, height, width, height], np.float32),
            scores=np.maximum(probabilities.sum(axis=1), _RELATED_CLASS_WEIGHT * related_probabilities),
            classes=self._class_ids[probabilities.argmax(axis=1)],
            features=proposals.embeddings,
        )

    def memot_inputs(
        self, image: np.ndarray, classes: Iterable[str], max_sides: tuple[int, int]
    ) -> dict[str, np.ndarray]:
        """Returns the step inputs of a MeMOT on a frozen DETR.

        Args:
            image: uint8 [H, W, 3] in RGB order.
            classes: that model's class names. One that COCO lacks gets the probability of being any object.
            max_sides: the limits on the resized image's shorter and longer side.
        """
        proposals = self.propose(image, max_sides)
        columns = self._weights().class_columns
        probabilities = _class_probabilities(proposals)
        any_object = 1 - probabilities[:, _NO_OBJECT]
        per_class = [probabilities[:, columns[name]] if name in columns else any_object for name in classes]
        return {
            "proposals": np.asarray(proposals.boxes, np.float32),
            "chances": np.stack(per_class, axis=1, dtype=np.float32),
            "embeddings": np.asarray(proposals.embeddings, np.float16),
            "encoded": np.asarray(proposals.encoded, np.float16),
        }

    def propose(self, image: np.ndarray, max_sides: tuple[int, int] = MAX_SIDES) -> Proposals:
        """Resizes an image and returns the network's outputs. Each new image shape is compiled once."""
        resized = Image.fromarray(image).resize(resized_size(image.shape, max_sides), Image.Resampling.BILINEAR)
        proposals: Proposals = jax.device_get(_run_network(self._weights().params, np.asarray(resized)))
        return proposals

    def _weights(self) -> _Weights:
        with _LOADING:
            return _load_weights(self._weights_name, self._precision, self._device)


def default_precision(platform: str) -> Precision:
    """Returns bfloat16 where it was measured to be faster, which is on AMD CPUs with AVX-512 BF16, and with AMX."""
    cpuinfo = Path("/proc/cpuinfo")
    cpu_flags = set(cpuinfo.read_text().split()) if platform == "cpu" and cpuinfo.exists() else set()
    is_faster = {"AuthenticAMD", "avx512_bf16"} <= cpu_flags or "amx_bf16" in cpu_flags
    return "bfloat16" if is_faster else "float32"


def resize_factor(shape: tuple[int, ...], max_sides: tuple[int, int] = MAX_SIDES) -> float:
    """Returns the factor by which an image of this [H, W, ...] shape is scaled for DETR."""
    return min(min(max_sides) / min(shape[:2]), max(max_sides) / max(shape[:2]))


def resized_size(shape: tuple[int, ...], max_sides: tuple[int, int]) -> tuple[int, int]:
    """Returns the (width, height) that an image of this [H, W, ...] shape is resized to."""
    factor = resize_factor(shape, max_sides)
    height, width = shape[:2]
    return max(round(width * factor), 1), max(round(height * factor), 1)


def _class_probabilities(proposals: Proposals) -> np.ndarray:
    """Returns the softmax of the logits, and warns if the image seems to hold more objects than DETR can find."""
    probabilities: np.ndarray = softmax(proposals.logits, axis=1)
    if np.mean(probabilities[:, _NO_OBJECT] < 0.5) >= _SATURATED_FRACTION:
        warn_input(
            f"the built-in detector finds at most {len(probabilities)} objects in a frame, and this footage reaches "
            "that limit; to track them all, give the boxes of another detector"
        )
    return probabilities


@functools.cache
def _load_weights(name: str, precision: Precision, device: Device) -> _Weights:
    try:
        checkpoint = open_checkpoint(name)
    except UnavailableError as error:
        advice = "Give a copy of the detector with --detector DIR, or your own boxes"
        raise UnavailableError(f"{error}. {advice}") from error
    columns = {label: int(column) for column, label in checkpoint.config.get("id2label", {}).items()}
    if checkpoint.config.get("model_type") != "detr" or not columns.keys() >= set(COCO_CLASSES):
        raise InputError(f"{name}: not a DETR of COCO's classes, as {DEFAULT_DETECTOR} is")
    params = at_precision(convert_detr(checkpoint), precision)
    return _Weights(jax.device_put(params, device), columns)


@jax.jit
def _run_network(params: Params, image: jax.Array) -> Proposals:
    class_count = len(params["class_head"]["bias"]) - 1
    return Detr(class_count).bind({"params": params})(image)
