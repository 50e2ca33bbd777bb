"""Flip, crop and resize, the same for every frame of a clip."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from data_pipelines.datasets.footage import FrameOnDisk, LabelledFrame
from data_pipelines.images.config import DataConfig
from memot_jax.io.canvas import Window, fit

_SMALLEST_SHARE = 0.25  # an object is out of view when the crop keeps less than this of what the frame showed
_STILL_CROP = 0.9  # the largest crop of a still, which needs room to drift
_DRIFT = 0.04  # the fastest that a still's crop drifts, in its own sizes a frame


@dataclasses.dataclass(frozen=True)
class View:
    """A camera on a clip: a window for each frame, all of one size, and whether it is mirrored."""

    windows: list[Window]
    flip: bool


def random_view(size: tuple[int, int], frames: int, still: bool, config: DataConfig, rng: np.random.Generator) -> View:
    """A view of a (width, height) picture. A video's window stays put; a still's drifts, to make it move."""
    if still:
        share = rng.uniform(min(config.min_crop, _STILL_CROP), _STILL_CROP)
    else:
        share = rng.uniform(config.min_crop, 1) if rng.random() < 0.5 else 1.0
    extent = share * np.array(size)
    room = size - extent
    first = last = rng.uniform(0, room)
    if still:
        last = np.clip(first + rng.uniform(-1, 1, 2) * _DRIFT * extent * (frames - 1), 0, room)
    corners = np.linspace(first, last, frames)
    windows = np.concatenate([corners, np.minimum(corners + extent, size)], axis=1)
    return View([tuple(window) for window in windows.tolist()], config.flip and rng.random() < 0.5)


def fixed_view(size: tuple[int, int], number: int, config: DataConfig, seed: int) -> tuple[Window, bool]:
    """One of a video's numbered views: its window, and whether it is mirrored. The first show the whole picture."""
    rng, whole = np.random.default_rng([seed, number]), number < 1 + config.flip
    extent = np.array(size) * (1.0 if whole else rng.uniform(config.min_crop, 1))
    x1, y1 = rng.uniform(0, size - extent).tolist()
    x2, y2 = np.minimum(extent + np.array([x1, y1]), size).tolist()
    return (x1, y1, x2, y2), config.flip and number % 2 == 1


def apply_view(
    frames: list[LabelledFrame], view: View, canvas: tuple[int, int], rows: int, config: DataConfig
) -> dict[str, np.ndarray]:
    """A clip of pictures, as the models take it."""
    fitted = [fit(frame.image, canvas, window, view.flip) for frame, window in zip(frames, view.windows, strict=True)]
    labels = labels_in_view(frames, frames[0].image.size, view, rows, config)
    return {"images": np.stack([image for image, _ in fitted]), "size": fitted[-1][1], **labels}


def labels_in_view(
    frames: Sequence[LabelledFrame | FrameOnDisk], size: tuple[int, int], view: View, rows: int, config: DataConfig
) -> dict[str, np.ndarray]:
    """The labels of some (width, height) pictures, padded to `rows` with an id of -1."""
    boxes = np.zeros((len(frames), rows, 4), np.float32)
    ids = np.full((len(frames), rows), -1, np.int32)
    classes = np.zeros((len(frames), rows), np.int32)
    for t, (frame, window) in enumerate(zip(frames, view.windows, strict=True)):
        shown = _area(_cut(frame.boxes, window))
        keep = shown > _SMALLEST_SHARE * _area(_cut(frame.boxes, (0, 0, *size)))
        keep &= frame.visibility >= config.min_visibility
        count = keep.sum()
        kept = _cut(frame.boxes[keep], window) if config.clip_boxes else frame.boxes[keep]
        boxes[t, :count] = _relative(kept, window, view.flip)
        ids[t, :count], classes[t, :count] = frame.ids[keep], frame.classes[keep]
    return {"boxes": boxes, "ids": ids, "classes": classes}


def _cut(boxes: np.ndarray, window: Window) -> np.ndarray:
    return np.clip(boxes, window[:2] * 2, window[2:] * 2)


def _area(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def _relative(boxes: np.ndarray, window: Window, flip: bool) -> np.ndarray:
    """Corners in pixels as (cx, cy, w, h) in shares of the window."""
    origin, extent = np.array(window[:2]), np.subtract(window[2:], window[:2])
    centre = ((boxes[:, :2] + boxes[:, 2:]) / 2 - origin) / extent
    if flip:
        centre[:, 0] = 1 - centre[:, 0]
    return np.concatenate([centre, (boxes[:, 2:] - boxes[:, :2]) / extent], axis=1)
