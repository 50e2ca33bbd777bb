"""Cropping, flipping and resizing a clip's images and labels. Image sizes here are (width, height), as in Pillow."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from data_pipelines.batching import Example
from data_pipelines.datasets.videos import FrameOnDisk, LabelledFrame
from data_pipelines.images.config import DataConfig
from data_pipelines.images.occluders import Occluder, paste_occluders, random_occluders
from memot_jax.io.canvas import Window, fit

_MIN_KEPT_FRACTION = 0.25  # an object is no target if the crop keeps less than this of its part inside the image
_MAX_STILL_CROP = 0.9  # of each side of a still image, which leaves the crop room to drift
_MAX_DRIFT = 0.04  # of a still image's crop, in crop sizes a frame
_MAX_PAN_RATE = (0.02, 0.008)  # of a cached crop's swing from side to side, and up and down, in radians a frame


class View(NamedTuple):
    """The augmentation of one frame."""

    window: Window  # the crop, as (x1, y1, x2, y2) in pixels
    flip: bool  # whether the crop is mirrored left to right
    occluders: tuple[Occluder, ...] = ()

    def render(self, image: Image.Image, size: tuple[int, int]) -> np.ndarray:
        """Returns the view of an image, stretched to this size, as uint8 [H, W, 3]."""
        occluded = paste_occluders(image, self.occluders)
        pixels = np.asarray(occluded.resize(size, Image.Resampling.BILINEAR, box=self.window))
        return pixels[:, ::-1] if self.flip else pixels


def random_views(
    size: tuple[int, int], frame_count: int, is_still: bool, config: DataConfig, rng: np.random.Generator
) -> list[View]:
    """Draws a view for each frame of a clip. They all have the same flip and the same crop size.

    A video's crop stays in place. A still image's crop drifts, which makes its objects move.
    """
    if is_still:
        fraction = rng.uniform(min(config.min_crop, _MAX_STILL_CROP), _MAX_STILL_CROP)
    else:
        fraction = rng.uniform(config.min_crop, 1) if rng.random() < 0.5 else 1.0
    crop_size = fraction * np.array(size)
    max_corner = size - crop_size
    first_corner = rng.uniform(0, max_corner)
    last_corner = first_corner
    if is_still:
        drift = rng.uniform(-1, 1, 2) * _MAX_DRIFT * crop_size * (frame_count - 1)
        last_corner = np.clip(first_corner + drift, 0, max_corner)
    flip = config.flip and rng.random() < 0.5
    corners = np.linspace(first_corner, last_corner, frame_count)
    occluders = random_occluders(size, config.occluders, rng) if fraction < 1 else ()
    return [View(_window(corner, crop_size, size), flip, occluders) for corner in corners]


def numbered_views(size: tuple[int, int], frames: range, number: int, config: DataConfig, seed: int) -> list[View]:
    """Returns one version of a video. It depends only on the arguments, so a detector's outputs on it can be cached.

    Version 0 is the plain video. With `config.flip`, version 1 is the mirrored video and every odd one is mirrored.
    All later versions are crops that swing slowly to and fro, as a camera pans, and may have occluders.

    Args:
        size: the images' size.
        frames: the numbers of the frames to return a view for.
        number: the version.
        config: how much may be cropped and pasted.
        seed: a number that differs from video to video.
    """
    flip = config.flip and number % 2 == 1
    uncropped_versions = 2 if config.flip else 1
    if number < uncropped_versions:
        return [View((0.0, 0.0, float(size[0]), float(size[1])), flip)] * len(frames)

    rng = np.random.default_rng([seed, number])
    crop_size = rng.uniform(config.min_crop, 1) * np.array(size)
    phases = rng.uniform(0, 2 * np.pi, 2) + rng.uniform(0, _MAX_PAN_RATE) * np.array(frames)[:, None]
    corners = (size - crop_size) * (1 + np.sin(phases)) / 2
    occluders = random_occluders(size, config.occluders, rng)
    return [View(_window(corner, crop_size, size), flip, occluders) for corner in corners]


def augment_clip(
    frames: Sequence[LabelledFrame], views: Sequence[View], canvas: tuple[int, int], rows: int, config: DataConfig
) -> Example:
    """Returns a training clip of T images, each seen through its view.

    Args:
        frames: the labelled images, which all have one size.
        views: a view for each.
        canvas: the model's input size, as (height, width).
        rows: the number of objects that each frame's labels are padded to.
        config: which labels to keep.

    Returns:
        `images`, as uint8 [T, H, W, 3]; `size`, the (height, width) that they take up in the canvas; and the arrays of
        `augment_labels`.
    """
    fitted = (
        fit(paste_occluders(frame.image, view.occluders), canvas, view.window, view.flip)
        for frame, view in zip(frames, views, strict=True)
    )
    images, sizes = zip(*fitted, strict=True)
    labels = augment_labels(frames, views, frames[0].image.size, rows, config)
    return {"images": np.stack(images), "size": sizes[-1], **labels}


def augment_labels(
    frames: Sequence[LabelledFrame | FrameOnDisk],
    views: Sequence[View],
    size: tuple[int, int],
    rows: int,
    config: DataConfig,
) -> Example:
    """Returns the labels of the objects that are visible in each frame's view.

    Args:
        frames: T labelled images.
        views: a view for each.
        size: the images' size.
        rows: the number of objects that each frame's labels are padded to.
        config: which labels to keep.

    Returns:
        `boxes` [T, rows, 4], as (cx, cy, w, h) normalized to the view; `ids` [T, rows], which are -1 for padding; and
        `classes` [T, rows].
    """
    boxes = np.zeros((len(frames), rows, 4), np.float32)
    ids = np.full((len(frames), rows), -1, np.int32)
    classes = np.zeros((len(frames), rows), np.int32)
    for index, (frame, view) in enumerate(zip(frames, views, strict=True)):
        boxes_in_view = _clip_boxes(frame.boxes, view.window)
        boxes_in_image = _clip_boxes(frame.boxes, (0, 0, *size))
        kept = _areas(boxes_in_view) > _MIN_KEPT_FRACTION * _areas(boxes_in_image)
        kept &= frame.visibility >= config.min_visibility
        count = kept.sum()
        targets = boxes_in_view if config.clip_boxes else frame.boxes
        boxes[index, :count] = _normalize(targets[kept], view)
        ids[index, :count] = frame.ids[kept]
        classes[index, :count] = frame.classes[kept]
    return {"boxes": boxes, "ids": ids, "classes": classes}


def _window(corner: np.ndarray, crop_size: np.ndarray, image_size: tuple[int, int]) -> Window:
    x1, y1 = corner.tolist()
    x2, y2 = np.minimum(corner + crop_size, image_size).tolist()  # rounding could put it just outside the image
    return x1, y1, x2, y2


def _clip_boxes(boxes: np.ndarray, window: Window) -> np.ndarray:
    x1, y1, x2, y2 = window
    return np.clip(boxes, (x1, y1, x1, y1), (x2, y2, x2, y2))


def _areas(boxes: np.ndarray) -> np.ndarray:
    x1, y1, x2, y2 = boxes.T
    return (x2 - x1) * (y2 - y1)


def _normalize(boxes: np.ndarray, view: View) -> np.ndarray:
    """Converts (x1, y1, x2, y2) in the image's pixels to (cx, cy, w, h) normalized to the view."""
    x1, y1, x2, y2 = view.window
    view_size = np.array([x2 - x1, y2 - y1])
    centres = ((boxes[:, :2] + boxes[:, 2:]) / 2 - np.array([x1, y1])) / view_size
    if view.flip:
        centres[:, 0] = 1 - centres[:, 0]
    sizes = (boxes[:, 2:] - boxes[:, :2]) / view_size
    return np.concatenate([centres, sizes], axis=1)
