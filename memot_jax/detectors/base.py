"""What a detector is: any callable that takes an image and returns its detections."""

from pathlib import Path
from typing import Any, Protocol

import numpy as np

from memot_jax.core.defaults import DeviceName
from memot_jax.core.errors import InputError
from memot_jax.core.limits import check_image_size
from memot_jax.core.types import Detections, is_supervision_detections


class Detector(Protocol):
    """Finds the objects in an image. A plain function fits.

    A detector may also have a `class_names` attribute, which lists its classes in the order of their ids. Without
    one, the ids are taken to be those of COCO's 80 classes.
    """

    def __call__(self, image: np.ndarray, /) -> Detections:
        """Returns the detections in a uint8 [H, W, 3] RGB image, with their boxes in its pixels."""


def open_detector(detector: Detector | str | Path | None, device: DeviceName | None) -> Detector | str | Path | None:
    """Returns the detector in an ONNX file, if `detector` names one. Anything else is returned as it is."""
    if not (isinstance(detector, str | Path) and Path(detector).suffix.lower() == ".onnx"):
        return detector
    from memot_jax.detectors.onnx import OnnxDetector

    return OnnxDetector(Path(detector).expanduser(), device)


def run_detector(detector: Detector, image: np.ndarray) -> Detections:
    """Calls a detector, and checks what it returns. A `supervision.Detections` is converted."""
    result: Any = detector(image)
    if is_supervision_detections(result):
        return Detections(result.xyxy, result.confidence, result.class_id)
    if not isinstance(result, Detections):
        raise InputError(f"a detector returns memot_jax.Detections(boxes, scores), not a {type(result).__name__}")
    return result


def check_image(image: Any) -> np.ndarray:
    """Returns an image as a NumPy array, or raises `InputError` if it is not uint8 [H, W, 3]."""
    pixels = np.asarray(image)
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] != 3 or not pixels.size:
        raise InputError(f"an image is uint8 [H, W, 3] in RGB order, not {pixels.dtype} {list(pixels.shape)}")
    height, width, _ = pixels.shape
    check_image_size("the image", width, height)
    return pixels
