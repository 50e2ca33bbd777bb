"""Boxes, ids and trails drawn onto frames."""

import collections
import colorsys
import functools

import numpy as np
from PIL import Image, ImageDraw, ImageFont

_GOLDEN_RATIO = 0.6180339887  # steps of this much round the hue circle keep consecutive ids far apart


def colour(identity: int) -> tuple[int, int, int]:
    """An id's colour, the same in every video. All are light enough to carry black text."""
    red, green, blue = colorsys.hsv_to_rgb(identity % 999_983 * _GOLDEN_RATIO % 1, 0.6, 1)
    return round(255 * red), round(255 * green), round(255 * blue)


class Overlay:
    """Draws one video's tracks, frame after frame. A trail is a box's centre over the last `trail` frames."""

    def __init__(self, trail: int) -> None:
        self._history: collections.deque[dict[int, list[float]]] = collections.deque(maxlen=max(trail, 1))

    def draw(self, image: np.ndarray, ids: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        """A copy of the RGB `image` with these tracks on it. `boxes` are corners in pixels."""
        reach = 4 * max(image.shape)  # Pillow walks every pixel of a line, in the picture or not
        boxes = np.sort(np.clip(boxes, -reach, reach).round().reshape(-1, 2, 2), axis=1).reshape(-1, 4)
        self._history.append(dict(zip(ids.tolist(), ((boxes[:, :2] + boxes[:, 2:]) / 2).tolist(), strict=True)))
        picture = Image.fromarray(image)
        pen = ImageDraw.Draw(picture)
        stroke, font = max(1, round(min(picture.size) / 300)), _font(max(10, min(picture.size) // 50 + 8))
        for identity in ids.tolist():
            points = [tuple(centres[identity]) for centres in self._history if identity in centres]
            pen.line(points, colour(identity), stroke, joint="curve")
        for identity, (x1, y1, x2, y2) in zip(ids.tolist(), boxes.tolist(), strict=True):
            pen.rectangle((x1, y1, x2, y2), outline=colour(identity), width=stroke)
            _, _, width, height = font.getbbox(str(identity))
            width, height = width + 2 * stroke, height + 2 * stroke
            left, top = min(max(x1, 0), picture.width - width), max(y1 - height, 0)
            pen.rectangle((left, top, left + width, top + height), fill=colour(identity))
            pen.text((left + stroke, top), str(identity), "black", font)
        return np.asarray(picture)


_font = functools.cache(ImageFont.load_default)
