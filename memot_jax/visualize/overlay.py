"""Drawing boxes, ids and trails onto frames."""

import collections
import colorsys
import itertools
from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageDraw

from memot_jax.visualize.crops import clip_for_drawing
from memot_jax.visualize.style import draw_label, label_size, line_width_for

_HUE_STEP = 0.6180339887  # the golden ratio, which keeps the hues of consecutive ids far apart
_ID_MODULUS = 999_983  # a prime; it keeps a huge id from losing the fraction of its hue to rounding
_SATURATION = 0.6  # light enough for black text
_DASH_LENGTH = 4  # in line widths


def colour(track_id: int) -> tuple[int, int, int]:
    """Returns a track's RGB colour, which depends only on its id."""
    hue = (track_id % _ID_MODULUS * _HUE_STEP) % 1
    red, green, blue = colorsys.hsv_to_rgb(hue, _SATURATION, 1)
    return round(255 * red), round(255 * green), round(255 * blue)


class Overlay:
    """Draws the tracks of one video, frame after frame.

    Args:
        trail: for how many frames the path of a box's centre is shown.
    """

    def __init__(self, trail: int) -> None:
        self._recent_centres: collections.deque[dict[int, list[float]]] = collections.deque(maxlen=max(trail, 1))

    def draw(self, image: np.ndarray, ids: np.ndarray, boxes: np.ndarray, lost: np.ndarray) -> np.ndarray:
        """Returns a copy of the next frame with its tracks drawn on it.

        Args:
            image: uint8 [H, W, 3] in RGB order.
            ids: [K] track ids.
            boxes: [K, 4] as (x1, y1, x2, y2), in pixels.
            lost: [K] whether the detector missed each object. Those boxes are dashed.
        """
        canvas = Image.fromarray(image)
        track_ids = ids.tolist()
        boxes = clip_for_drawing(boxes, canvas.size).round()
        centres = (boxes[:, :2] + boxes[:, 2:]) / 2
        self._recent_centres.append(dict(zip(track_ids, centres.tolist(), strict=True)))

        draw = ImageDraw.Draw(canvas)
        line_width = line_width_for(canvas)
        for track_id in track_ids:
            trail = [tuple(past[track_id]) for past in self._recent_centres if track_id in past]
            draw.line(trail, colour(track_id), line_width, joint="curve")

        for track_id, (x1, y1, x2, y2), is_lost in zip(track_ids, boxes.tolist(), lost, strict=True):
            if is_lost:
                for dash in _dashes(x1, y1, x2, y2, _DASH_LENGTH * line_width):
                    draw.line(dash, colour(track_id), line_width)
            else:
                draw.rectangle((x1, y1, x2, y2), outline=colour(track_id), width=line_width)
            _, label_height = label_size(canvas, str(track_id))
            draw_label(canvas, str(track_id), x1, y1 - label_height, colour(track_id))
        return np.asarray(canvas)


def _dashes(x1: float, y1: float, x2: float, y2: float, length: int) -> Iterator[tuple[float, float, float, float]]:
    """Yields the two ends of each dash of a box's outline. The gaps are as long as the dashes."""
    for start_x, edge_y in itertools.product(range(int(x1), int(x2), 2 * length), (y1, y2)):
        yield start_x, edge_y, min(start_x + length - 1, x2), edge_y
    for edge_x, start_y in itertools.product((x1, x2), range(int(y1), int(y2), 2 * length)):
        yield edge_x, start_y, edge_x, min(start_y + length - 1, y2)
