"""Drawing a grid of pixel coordinates onto a frame."""

import itertools

from PIL import Image, ImageDraw

from memot_jax.visualize.style import draw_label, label_size, line_width_for

_STEPS = (10, 20, 50, 100, 200, 500, 1000, 2000, 5000)  # pixels
_MIN_STEP_IN_LABELS = 1.25  # the widths of a label, so that neighbouring ones do not touch
_LIGHT = (255, 255, 255, 170)
_DARK = (0, 0, 0, 110)


def draw_grid(picture: Image.Image) -> None:
    """Draws lines at round coordinates, with x along the top and y down the left side."""
    label_width, label_height = label_size(picture, "0" * len(str(max(picture.size))))
    step = next((step for step in _STEPS if step >= _MIN_STEP_IN_LABELS * label_width), _STEPS[-1])
    xs = range(step, picture.width, step)
    ys = range(step, picture.height, step)
    draw = ImageDraw.Draw(picture, "RGBA")
    # A light line has a dark one beside it, so that it shows on any background.
    line_width = (line_width_for(picture) + 1) // 2
    for offset, colour in (line_width, _DARK), (0, _LIGHT):
        columns = ((x + offset, 0, x + offset, picture.height) for x in xs)
        rows = ((0, y + offset, picture.width, y + offset) for y in ys)
        for ends in itertools.chain(columns, rows):
            draw.line(ends, colour, line_width)
    for x in xs:
        width, _ = label_size(picture, str(x))
        draw_label(picture, str(x), x - width / 2, 0, "white")
    for y in ys:
        draw_label(picture, str(y), 0, y - label_height / 2, "white")
