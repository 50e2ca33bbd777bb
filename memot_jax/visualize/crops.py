"""Fitting boxes to an image, and cutting them out of it. What lies outside the image is black."""

import io

import numpy as np
from PIL import Image, ImageDraw

_CONTEXT_HEIGHT = 144  # pixels
_CONTEXT_MARGIN = 0.2  # on every side, as a fraction of the box's longer side
_MIN_CONTEXT_SIDE = 0.75  # as a fraction of the box's longer side, so that a thin box does not give a sliver
_MIN_BOX_SIDE = 2  # pixels
_SUPERSAMPLING = 2  # Pillow's `transform` does not anti-alias
_OUTLINE_WIDTH = 2
_JPEG_QUALITY = 80


def clip_for_drawing(boxes: np.ndarray, image_size: tuple[int, int]) -> np.ndarray:
    """Puts each box's corners in order, and clips them to one image size beyond the image's edges.

    Pillow's time and memory grow with a shape's size, even where the shape lies outside the image.

    Args:
        boxes: [..., 4] as (x1, y1, x2, y2), in pixels.
        image_size: (width, height).
    """
    size = np.array(image_size)
    corners = boxes.reshape(-1, 2, 2)
    return np.sort(np.clip(corners, -size, 2 * size), axis=1).reshape(boxes.shape)


def crop_to_fit(image: Image.Image, box: np.ndarray, max_size: tuple[int, int]) -> Image.Image:
    """Returns a box's pixels, scaled to fit within (width, height) at their own aspect ratio."""
    x1, y1, x2, y2 = clip_for_drawing(box, image.size).round().astype(int).tolist()
    crop = image.crop((x1, y1, max(x2, x1 + 1), max(y2, y1 + 1)))
    max_width, max_height = max_size
    scale = min(max_width / crop.width, max_height / crop.height)
    width = max(round(crop.width * scale), 1)
    height = max(round(crop.height * scale), 1)
    return crop.resize((width, height))


def crop_with_context(image: Image.Image, box: np.ndarray, colour: tuple[int, int, int]) -> bytes:
    """Returns a small JPEG of a box, outlined in a colour, with its surroundings."""
    corners = clip_for_drawing(box, image.size).reshape(2, 2)
    top_left, bottom_right = corners
    box_size = np.maximum(bottom_right - top_left, _MIN_BOX_SIDE)
    longer_side = box_size.max()
    window_size = np.maximum(box_size + 2 * _CONTEXT_MARGIN * longer_side, _MIN_CONTEXT_SIDE * longer_side)
    origin = (top_left + bottom_right - window_size) / 2
    window = (*origin.tolist(), *(origin + window_size).tolist())

    window_width, window_height = window_size
    scale = _CONTEXT_HEIGHT / window_height
    enlarged_size = (_SUPERSAMPLING * round(window_width * scale), _SUPERSAMPLING * _CONTEXT_HEIGHT)
    enlarged = image.transform(enlarged_size, Image.Transform.EXTENT, window, Image.Resampling.BILINEAR)
    crop = enlarged.reduce(_SUPERSAMPLING)
    outline = scale * (corners - origin)
    ImageDraw.Draw(crop).rectangle(outline.ravel().tolist(), outline=colour, width=_OUTLINE_WIDTH)

    jpeg = io.BytesIO()
    crop.save(jpeg, "JPEG", quality=_JPEG_QUALITY)
    return jpeg.getvalue()
