"""A layout: the conventions by which a family of exported detectors takes images and returns boxes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from memot_jax.detectors.onnx.classes import Classes
from memot_jax.detectors.onnx.graph import Outputs
from memot_jax.detectors.onnx.preprocessing import Preprocessing


class Candidates(NamedTuple):
    """A network's predictions for one image, before the score threshold and NMS."""

    boxes: np.ndarray  # [N, 4] as (x1, y1, x2, y2)
    scores: np.ndarray  # [N] from 0 to 1
    classes: np.ndarray  # [N] indices into the class names


class Layout(NamedTuple):
    """How to prepare an image for a network, and how to read what it returns."""

    name: str
    preprocessing: Preprocessing
    decode: Callable[[Outputs], Candidates]
    classes: Classes
    has_normalized_boxes: bool = False  # whether boxes are fractions of the image, rather than the canvas's pixels
    needs_nms: bool = False


def in_unit_range(values: np.ndarray) -> bool:
    """Returns whether all the values are from 0 to 1, give or take the rounding of a quantized network."""
    return bool((np.abs(values - 0.5) <= 0.51).all())


def is_whole(values: np.ndarray) -> bool:
    """Returns whether all the values are whole numbers, as class ids are."""
    return bool((values % 1 == 0).all())
