"""MeMOT's figure 6: a track's past crops, below the attention weights that the memory encoder gives them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

# The layout, in pixels. The figure has a column for each frame, and a row for each set of weights.
_TITLE_WIDTH = 96
_COLUMN_WIDTH = 64
_ROW_HEIGHT = 28
_PADDING = 4
_TITLE_INDENT = 6
_FONT_SIZE = 13
CROP_SIZE = (_COLUMN_WIDTH - _PADDING, 112)  # the largest (width, height) that fits a column

_DARK_BLUE = np.array([8, 48, 107])  # the colour of a row's largest weight
_MIN_WEIGHT = 1e-9  # keeps a row of zeros from dividing by zero


class TrackCrop(NamedTuple):
    """A track's pixels in one frame."""

    frame: int
    image: Image.Image
    is_tracked: bool  # If false, the crop is of the track's last box.


def draw_attention(track_id: int, crops: Sequence[TrackCrop], weights: Mapping[str, np.ndarray]) -> Image.Image:
    """Draws the figure. Within a row, a darker cell is a larger weight. A crop is grey where the track was lost.

    Args:
        track_id: the id to show in the title.
        crops: consecutive frames, ending with the one that reads the memory.
        weights: each row's weights by its title, newest first. They start at the frame before the last crop's.
    """
    crops_top = _ROW_HEIGHT * (len(weights) + 1) + _PADDING
    width = _TITLE_WIDTH + _COLUMN_WIDTH * len(crops)
    height = crops_top + max(crop.image.height for crop in crops) + _PADDING
    figure = Image.new("RGB", (width, height), "white")
    draw = ImageDraw.Draw(figure)
    font = ImageFont.load_default(_FONT_SIZE)

    def draw_cell_text(left: int, row: int, text: str, text_colour: str) -> None:
        draw.text((left + _COLUMN_WIDTH / 2, _ROW_HEIGHT * (row + 0.5)), text, text_colour, font, anchor="mm")

    def draw_weight(left: int, row: int, weight: float, max_weight: float) -> None:
        darkness = weight / max(max_weight, _MIN_WEIGHT)
        fill = (255 + darkness * (_DARK_BLUE - 255)).astype(int)
        top = _ROW_HEIGHT * row
        draw.rectangle((left + 1, top + 1, left + _COLUMN_WIDTH - 2, top + _ROW_HEIGHT - 2), tuple(fill.tolist()))
        draw_cell_text(left, row, f"{weight:.2f}", "white" if darkness > 0.5 else "black")

    for row, title in enumerate([f"track {track_id}", *weights]):
        draw.text((_TITLE_INDENT, _ROW_HEIGHT * (row + 0.5)), title, "black", font, anchor="lm")
    for column, crop in enumerate(crops):
        left = _TITLE_WIDTH + _COLUMN_WIDTH * column
        draw_cell_text(left, 0, str(crop.frame), "black")
        image = crop.image if crop.is_tracked else ImageOps.grayscale(crop.image)
        figure.paste(image, (left + (_COLUMN_WIDTH - image.width) // 2, crops_top))
        age = len(crops) - 2 - column  # The last crop is not in the memory yet, so its age is -1.
        for row, row_weights in enumerate(weights.values(), 1):
            if crop.is_tracked and 0 <= age < len(row_weights):
                draw_weight(left, row, row_weights[age], row_weights.max())
    return figure
