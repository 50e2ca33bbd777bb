"""An object in its surroundings, as a small JPEG."""

import io

import numpy as np
from PIL import Image, ImageDraw

HEIGHT = 144  # pixels
_MARGIN = 0.2  # of the box's longer side, all round


def in_context(picture: Image.Image, box: np.ndarray, colour: tuple[int, int, int]) -> bytes:
    """The box, outlined, and what is around it. What lies outside the picture is black."""
    reach = np.array(picture.size * 2)
    low, high = np.sort(np.clip(box, -reach, 2 * reach).reshape(2, 2), axis=0)
    size = np.maximum(high - low, 2)
    extent = np.maximum(size + 2 * _MARGIN * size.max(), 0.75 * size.max())
    origin, scale = (low + high - extent) / 2, HEIGHT / extent[1]
    window = *origin.tolist(), *(origin + extent).tolist()
    wide = picture.transform(
        (2 * round(extent[0] * scale), 2 * HEIGHT), Image.Transform.EXTENT, window, Image.Resampling.BILINEAR
    )
    crop, file = wide.reduce(2), io.BytesIO()
    ImageDraw.Draw(crop).rectangle((scale * (np.array([low, high]) - origin)).ravel().tolist(), outline=colour, width=2)
    crop.save(file, "JPEG", quality=80)
    return file.getvalue()
