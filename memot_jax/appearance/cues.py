"""What is kept of an image once its boxes are known."""

from typing import NamedTuple

import numpy as np

from memot_jax.appearance.camera_motion import background_texture
from memot_jax.appearance.histograms import colour_histograms
from memot_jax.core.geometry import are_normalized


class ImageCues(NamedTuple):
    """All that a tracker of boxes uses of one image."""

    histograms: np.ndarray  # [K, F], a re-ID feature for each box
    texture: np.ndarray  # of the background, for the camera's motion
    extent: np.ndarray | None  # the image's (width, height) in the boxes' units; None if there is no box to tell by


def image_cues(image: np.ndarray, boxes: np.ndarray) -> ImageCues | None:
    """Describes a uint8 [H, W, 3] image with [K, 4] boxes, which are in its pixels or in fractions of its size.

    It returns None if no box covers a pixel, which means that they are in other units, such as degrees on a map.
    It also does if the image has one colour, as a placeholder has, since all objects would then look exactly alike.
    """
    height, width, _ = image.shape
    size = np.array([width, height], np.float32)
    extent = np.ones(2, np.float32) if are_normalized(boxes) else size
    pixel_boxes = (boxes * np.tile(size / extent, 2)).astype(np.float32)
    visible_sides = np.minimum(pixel_boxes[:, 2:], size) - np.maximum(pixel_boxes[:, :2], 0)
    covers_a_pixel = (visible_sides >= 1).all(axis=1)
    if len(boxes) and (not covers_a_pixel.any() or _is_blank(image)):
        return None
    return ImageCues(
        histograms=colour_histograms(image, pixel_boxes),
        texture=background_texture(image, pixel_boxes),
        extent=extent if len(boxes) else None,
    )


def _is_blank(image: np.ndarray) -> bool:
    """Returns whether an image has one colour. Its middle row nearly always settles that."""
    colour = image[0, 0]
    return bool((image[len(image) // 2] == colour).all() and (image == colour).all())
