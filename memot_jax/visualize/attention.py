"""The paper's figure 6: a track's past crops, under the weights that its memory encoder gives them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

_CELL, _CROP_HEIGHT, _BAND, _MARGIN = 64, 112, 28, 96  # pixels
_DARKEST = np.array([8, 48, 107])


class Moment(NamedTuple):
    """A track in one frame."""

    frame: int
    crop: Image.Image
    seen: bool


def crop(image: np.ndarray, box: Sequence[float]) -> Image.Image:
    """A box's pixels, scaled to fit a cell. What lies outside the picture is black."""
    height, width = image.shape[:2]
    x1, y1, x2, y2 = np.clip(box, [-width, -height] * 2, [2 * width, 2 * height] * 2).round().astype(int).tolist()
    region = Image.fromarray(image).crop((x1, y1, max(x2, x1 + 1), max(y2, y1 + 1)))
    scale = min((_CELL - 4) / region.width, _CROP_HEIGHT / region.height)
    return region.resize((max(round(region.width * scale), 1), max(round(region.height * scale), 1)))


def draw(identity: int, moments: Sequence[Moment], weights: Mapping[str, np.ndarray]) -> Image.Image:
    """`moments` end with the frame that reads the memory. Each row of `weights` starts at the frame before, going back.

    Darker is stronger, within a row. Where the object was not seen, its last box is shown in grey.
    """
    top = _BAND * (len(weights) + 1)
    figure = Image.new(
        "RGB", (_MARGIN + _CELL * len(moments), top + max(moment.crop.height for moment in moments) + 8), "white"
    )
    pen, font = ImageDraw.Draw(figure), ImageFont.load_default(13)
    for row, label in enumerate([f"track {identity}", *weights]):
        pen.text((6, _BAND * (row + 0.5)), label, "black", font, "lm")
    for column, moment in enumerate(moments):
        left, age = _MARGIN + _CELL * column, len(moments) - 2 - column
        pen.text((left + _CELL / 2, _BAND / 2), str(moment.frame), "black", font, "mm")
        picture = moment.crop if moment.seen else ImageOps.grayscale(moment.crop)
        figure.paste(picture, (left + (_CELL - picture.width) // 2, top + 4))
        for row, each in enumerate(weights.values(), 1):
            if 0 <= age < len(each) and moment.seen:
                strength = each[age] / max(each.max(), 1e-9)
                shade = tuple((255 + strength * (_DARKEST - 255)).astype(int).tolist())
                pen.rectangle((left + 1, _BAND * row + 1, left + _CELL - 2, _BAND * (row + 1) - 2), shade)
                ink = "white" if strength > 0.5 else "black"
                pen.text((left + _CELL / 2, _BAND * (row + 0.5)), f"{each[age]:.2f}", ink, font, "mm")
    return figure
