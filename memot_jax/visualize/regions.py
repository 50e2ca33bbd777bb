"""Drawing lines and zones, with their running totals."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image, ImageDraw

from memot_jax.counting.regions import Line, Region, Zone
from memot_jax.visualize.style import draw_label, font_for, label_size, line_width_for

_COLOURS = ((255, 214, 10), (80, 220, 255), (255, 140, 220), (150, 240, 110), (255, 170, 90), (200, 180, 255))
_FILL_OPACITY = 40  # of 255
_ARROW_LENGTH = 1.6  # in label heights
_ARROW_HEAD = 0.4  # of the arrow's length


def draw_regions(
    picture: Image.Image, regions: Sequence[Region], totals: Mapping[str, Mapping[str, int]] | None = None
) -> None:
    """Draws each line with an arrow that points "in", each zone, and a legend in the lower left corner.

    Args:
        picture: the frame, which is drawn on.
        regions: the lines and zones.
        totals: the numbers to put in the legend, as `ObjectCounter.totals` gives them.
    """
    coloured = list(zip(regions, itertools.cycle(_COLOURS)))
    for region, colour in coloured:
        if isinstance(region, Line):
            _draw_line(picture, region, colour)
        else:
            _draw_zone(picture, region, colour)
    top = float(picture.height)
    for region, colour in reversed(coloured):
        text = f"{region.name}: {_describe(totals[region.name])}" if totals else region.name
        _, height = label_size(picture, text)
        top -= height
        draw_label(picture, text, 0, top, colour)


def _describe(totals: Mapping[str, int]) -> str:
    if "in" in totals:
        return f"{totals['in']} in, {totals['out']} out"
    return f"{totals['occupancy']} inside, {totals['entries']} entered"


def _draw_line(picture: Image.Image, line: Line, colour: tuple[int, int, int]) -> None:
    ends = _clip(np.array(line.points), picture.size)
    if not len(ends):
        return
    draw = ImageDraw.Draw(picture)
    width = line_width_for(picture) + 1
    _, label_height = label_size(picture, "in")
    length = _ARROW_LENGTH * label_height
    along = np.divide(line.direction, np.hypot(*line.direction)) * length
    inwards = np.array([along[1], -along[0]])
    middle = ends.mean(axis=0)
    tip = middle + inwards
    neck = tip - _ARROW_HEAD * inwards
    strokes = [ends, np.array([middle, neck])]
    for fill, stroke_width in ("black", width + 2), (colour, width):
        for stroke in strokes:
            draw.line(stroke.ravel().tolist(), fill, stroke_width)
    head = np.array([tip, neck + _ARROW_HEAD / 2 * along, neck - _ARROW_HEAD / 2 * along])
    draw.polygon(head.ravel().tolist(), colour, outline="black")
    text_x, text_y = (tip + _ARROW_HEAD * inwards).tolist()
    draw.text(
        (text_x, text_y), "in", colour, font_for(picture), anchor="mm", stroke_width=width // 2, stroke_fill="black"
    )


def _draw_zone(picture: Image.Image, zone: Zone, colour: tuple[int, int, int]) -> None:
    width = line_width_for(picture) + 1
    corners = _clip(np.array(zone.points), picture.size, padding=width).ravel().tolist()
    if corners:
        draw = ImageDraw.Draw(picture, "RGBA")
        draw.polygon(corners, (*colour, _FILL_OPACITY))
        draw.line(corners + corners[:2], colour, width, joint="curve")


def _clip(points: np.ndarray, size: tuple[int, int], padding: int = 0) -> np.ndarray:
    """Returns the part of a polygon, or of a segment, that lies in the image (Sutherland and Hodgman's algorithm).

    Pillow's time and memory grow with a shape's size, even where the shape lies outside the image.
    """
    is_closed = len(points) > 2
    for axis, extent in enumerate(size):
        for sign, limit in (1, -padding), (-1, extent + padding):
            depths = sign * (points[:, axis] - limit)
            kept = []
            for index, (point, depth) in enumerate(zip(points, depths, strict=True)):
                if (is_closed or index) and (depth >= 0) != (depths[index - 1] >= 0):
                    kept.append(point + (points[index - 1] - point) * depth / (depth - depths[index - 1]))
                if depth >= 0:
                    kept.append(point)
            points = np.reshape(kept, (-1, 2))
    return points
