"""Fitting an image into a model's fixed canvas, in the same way for training and for tracking."""

import numpy as np
from PIL import Image

Window = tuple[float, float, float, float]  # (x1, y1, x2, y2) in pixels


def fit(
    image: Image.Image, canvas: tuple[int, int], window: Window | None = None, flip: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Scales an image to fit a canvas, keeping its aspect ratio, and pads it with black on the right and below.

    Args:
        image: an RGB image.
        canvas: the canvas's (height, width).
        window: the part of the image to use. By default it is the whole image.
        flip: whether to mirror the image left to right.

    Returns:
        The canvas as uint8 [H, W, 3], and the (height, width) that the image takes up in it.
    """
    x1, y1, x2, y2 = window or (0, 0, *image.size)
    canvas_height, canvas_width = canvas
    scale = min(canvas_height / (y2 - y1), canvas_width / (x2 - x1))
    height = max(1, round((y2 - y1) * scale))
    width = max(1, round((x2 - x1) * scale))
    resized = np.asarray(image.resize((width, height), Image.Resampling.BILINEAR, box=window))
    pixels = np.zeros((canvas_height, canvas_width, 3), np.uint8)
    pixels[:height, :width] = resized[:, ::-1] if flip else resized
    return pixels, np.array([height, width], np.int32)
