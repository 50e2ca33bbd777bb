"""Fitting a picture into a model's fixed canvas, in the same way for training and for tracking."""

import numpy as np
from PIL import Image

Window = tuple[float, float, float, float]  # (x1, y1, x2, y2) in pixels


def fit(
    image: Image.Image, canvas: tuple[int, int], window: Window | None = None, flip: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Scale a window of the picture, by default all of it, to fit the top left of a (height, width) canvas.

    Returns the canvas (uint8 [H, W, 3]), and the (height, width) that the picture takes in it.
    """
    x1, y1, x2, y2 = window or (0, 0, *image.size)
    scale = min(canvas[0] / (y2 - y1), canvas[1] / (x2 - x1))
    height, width = max(1, round((y2 - y1) * scale)), max(1, round((x2 - x1) * scale))
    picture = np.asarray(image.resize((width, height), Image.Resampling.BILINEAR, box=window))
    pixels = np.zeros((*canvas, 3), np.uint8)
    pixels[:height, :width] = picture[:, ::-1] if flip else picture
    return pixels, np.array([height, width], np.int32)
