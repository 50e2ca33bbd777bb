"""Pictures of a whole video's tracks: every path, and a heat map. Both show the points that counting goes by."""

import numpy as np
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter

from memot_jax.core.geometry import bottom_centres
from memot_jax.counting.tables import counted_rows, rows_by_track
from memot_jax.io.tables import Table
from memot_jax.visualize.crops import clip_for_drawing
from memot_jax.visualize.overlay import colour
from memot_jax.visualize.style import font_for, label_size, line_width_for

_BRIGHTNESS = 0.6  # of the frame under the drawing
_CELLS = 320  # of the heat map, along the frame's longer side
_BLUR_CELLS = 3.5
_DECADES = 3  # the colours span this many powers of ten, or one object that stands still would hide all that move
_HEAT_COLOURS = np.array([(60, 20, 140), (160, 40, 130), (235, 90, 60), (250, 180, 30), (255, 255, 170)])
_MAX_OPACITY = 0.8
_FADE = 0.3  # the part of the scale over which the colours become opaque


def draw_paths(frame: Image.Image, table: Table) -> Image.Image:
    """Returns the frame with each track's path in the colour of its id, and a dot where the path ends."""
    picture = _dimmed(frame)
    draw = ImageDraw.Draw(picture)
    width = line_width_for(picture)
    rows = rows_by_track(table)
    starts = np.flatnonzero(np.diff(table.ids[rows])) + 1
    for track_rows in np.split(rows, starts) if len(rows) else ():
        points = np.column_stack(bottom_centres(clip_for_drawing(table.boxes[track_rows], picture.size)))
        track_colour = colour(int(table.ids[track_rows[0]]))
        draw.line(points.ravel().tolist(), track_colour, width)
        draw.circle(points[-1].tolist(), 2 * width + 1, track_colour, outline="black")
    return picture


def draw_heat_map(frame: Image.Image, table: Table) -> Image.Image:
    """Returns the frame, coloured by the time that objects spend at each place, on a logarithmic scale."""
    x, y = bottom_centres(table.boxes[counted_rows(table)])
    shape = [max(1, round(_CELLS * side / max(frame.size))) for side in (frame.height, frame.width)]
    boxes_per_cell, _, _ = np.histogram2d(y, x, shape, range=[(0, frame.height), (0, frame.width)])
    density = gaussian_filter(boxes_per_cell, _BLUR_CELLS)
    relative = density / (density.max() or 1)
    levels = 1 + np.log10(np.maximum(relative, 10.0**-_DECADES)) / _DECADES
    opacity = 255 * _MAX_OPACITY * np.minimum(levels / _FADE, 1)
    layer = Image.fromarray(np.dstack([_heat_colours(levels), opacity.astype(np.uint8)]))
    layer = layer.resize(frame.size, Image.Resampling.BICUBIC)
    picture = _dimmed(frame)
    picture.paste(layer, mask=layer)
    _draw_scale(picture)
    return picture


def _dimmed(frame: Image.Image) -> Image.Image:
    return frame.point(lambda level: round(_BRIGHTNESS * level))


def _heat_colours(levels: np.ndarray) -> np.ndarray:
    """Returns uint8 [..., 3] for levels from 0 to 1."""
    stops = np.linspace(0, 1, len(_HEAT_COLOURS))
    return np.stack([np.interp(levels, stops, channel) for channel in _HEAT_COLOURS.T], axis=-1).astype(np.uint8)


def _draw_scale(picture: Image.Image) -> None:
    """Draws the scale of colours in the upper right corner."""
    caption = f"time spent, {10**-_DECADES:.1%} to 100% of the peak"
    width, height = (round(side) for side in label_size(picture, caption))
    left = picture.width - width
    draw = ImageDraw.Draw(picture)
    draw.rectangle((left, 0, picture.width, height), "black")
    draw.text((left + line_width_for(picture), 0), caption, "white", font_for(picture))
    scale = Image.fromarray(_heat_colours(np.linspace(0, 1, width)[None]))
    picture.paste(scale.resize((width, height // 2)), (left, height))
