"""Choosing the frames that the detector runs on."""

import math
from typing import Protocol

import numpy as np

from memot_jax.core.defaults import DetectFps
from memot_jax.core.geometry import pairwise_iou, to_corners
from memot_jax.tracking.preprocessing import ModelInputs

_CALM_FPS = 7.4  # the least rate while little moves; it makes every fourth frame of 30 a second, or of 29.97
# The scene's speed is read from the confident detections: those above this score, and above this part of the best.
_MIN_SCORE = 0.3
_MIN_RELATIVE_SCORE = 0.6
_MIN_PROPOSAL_SCORE = 0.1  # DETR's other queries lie all over the image, so any box would seem to have stayed on one
# A detection has moved far if its IoU with every box of the detector's last frame is below the first of these, and
# little if its IoU with one of them is above the second.
_FAR_IOU = 0.4
_LITTLE_IOU = 0.6
_FAST_FRACTION = 0.25  # of the detections; a few always come and go


class Schedule(Protocol):
    """Decides, frame by frame and in order, whether the detector runs."""

    def is_due(self, time: float) -> bool:
        """Returns whether to run the detector on the frame at this time, and assumes that it then is."""

    def observe(self, time: float, inputs: ModelInputs) -> None:
        """Takes note of what the detector found in the frame at this time."""


class FixedRate:
    """Runs the detector `detect_fps` times a second, on the frames that are nearest to evenly spaced times."""

    def __init__(self, detect_fps: float, fps: float) -> None:
        self._interval = 1 / detect_fps
        self._half_period = 0.5 / fps
        self._next_time = -math.inf

    def is_due(self, time: float) -> bool:
        """Returns whether the frame at this time is the nearest to the next of those times."""
        if time + self._half_period < self._next_time:
            return False
        is_behind = time - self._next_time > self._interval  # at the start, or after a pause
        self._next_time = (time if is_behind else self._next_time) + self._interval
        return True

    def observe(self, time: float, inputs: ModelInputs) -> None:
        """Does nothing."""


class AdaptiveRate:
    """Runs the detector on every few frames while boxes move little, and on up to every frame while they move far."""

    def __init__(self, fps: float) -> None:
        self._period = 1 / fps
        self._max_stride = max(math.floor(fps / _CALM_FPS), 1)
        self._stride = 1  # in frame periods
        self._last_time = -math.inf
        self._observed_time = 0.0
        self._observed_boxes: np.ndarray | None = None

    def is_due(self, time: float) -> bool:
        """Returns whether a stride has passed since the detector last ran."""
        if time - self._last_time < (self._stride - 0.5) * self._period:
            return False
        self._last_time = time
        return True

    def observe(self, time: float, inputs: ModelInputs) -> None:
        """Halves the stride if many boxes have moved far since the last detection, and doubles it if few have."""
        boxes, scores = _boxes_and_scores(inputs)
        last_boxes = self._observed_boxes
        stride = round((time - self._observed_time) / self._period)  # not always the present one, as results come late
        self._observed_boxes = boxes
        self._observed_time = time
        if last_boxes is None:
            return
        is_confident = scores >= max(_MIN_SCORE, _MIN_RELATIVE_SCORE * scores.max(initial=0))
        ious = pairwise_iou(boxes[is_confident], last_boxes).max(axis=1, initial=0)
        few = _FAST_FRACTION * len(ious)
        if np.count_nonzero(ious < _FAR_IOU) > few:
            self._stride = max(min(stride // 2, self._stride), 1)
        elif np.count_nonzero(ious < _LITTLE_IOU) <= few:
            self._stride = min(max(2 * stride, self._stride), self._max_stride)


def _boxes_and_scores(inputs: ModelInputs) -> tuple[np.ndarray, np.ndarray]:
    """Returns a frame's detections. For a MeMOT on a frozen DETR, they are the proposals that may hold an object."""
    arrays = inputs.inputs
    if "proposals" not in arrays:
        return arrays["boxes"], arrays["scores"]
    scores = arrays["chances"].max(axis=1)
    is_object = scores >= _MIN_PROPOSAL_SCORE
    return to_corners(arrays["proposals"][is_object]), scores[is_object]


def make_schedule(detect_fps: DetectFps, fps: float) -> Schedule:
    """Returns the schedule for a value of `detect_fps`, and a source of this frame rate."""
    if detect_fps == "auto":
        return AdaptiveRate(fps)
    return FixedRate(math.inf if detect_fps == "all" else detect_fps, fps)
