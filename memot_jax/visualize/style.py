"""The line widths, text and labels that the drawings share. They grow with the image's shorter side."""

import contextlib
import functools

from PIL import Image, ImageDraw, ImageFont

_PIXELS_PER_LINE_WIDTH = 300
_PIXELS_PER_FONT_SIZE = 50
_BASE_FONT_SIZE = 8
_MIN_FONT_SIZE = 10
# Pillow's own font has little beyond ASCII. These come with Linux, macOS and Windows.
_SYSTEM_FONTS = ("DejaVuSans.ttf", "Arial Unicode.ttf", "arial.ttf")

type Colour = str | tuple[int, ...]
type Font = ImageFont.FreeTypeFont | ImageFont.ImageFont


def line_width_for(picture: Image.Image) -> int:
    """Returns the width of a line, in pixels."""
    return max(1, round(min(picture.size) / _PIXELS_PER_LINE_WIDTH))


def font_for(picture: Image.Image, text: str = "") -> Font:
    """Returns the font to write this text in."""
    size = max(_MIN_FONT_SIZE, _BASE_FONT_SIZE + min(picture.size) // _PIXELS_PER_FONT_SIZE)
    return _load_font(size, text.isascii())


def label_size(picture: Image.Image, text: str) -> tuple[float, float]:
    """Returns the width and height of the label that `draw_label` draws."""
    font = font_for(picture, text)
    _, _, text_width, text_height = font.getbbox(text)
    padding = line_width_for(picture)
    return text_width + 2 * padding, text_height + 2 * padding


def draw_label(picture: Image.Image, text: str, left: float, top: float, fill: Colour) -> None:
    """Writes black text on a filled rectangle, as near to this place as the picture's edges allow."""
    width, height = label_size(picture, text)
    left = max(min(left, picture.width - width), 0)
    top = max(min(top, picture.height - height), 0)
    draw = ImageDraw.Draw(picture)
    draw.rectangle((left, top, left + width, top + height), fill=fill)
    draw.text((left + line_width_for(picture), top), text, "black", font_for(picture, text))


@functools.cache
def _load_font(size: int, is_ascii: bool) -> Font:
    for name in () if is_ascii else _SYSTEM_FONTS:
        with contextlib.suppress(OSError):
            return ImageFont.truetype(name, size)
    return ImageFont.load_default(size)
