"""Tracks that are written as the points where their objects stand. Boxes are 20 by 80, so the margin is 10 pixels."""

import numpy as np

from memot_jax.core.types import Frame, Tracks
from memot_jax.counting import Line, ObjectCounter, Zone
from memot_jax.io.tables import Table

FPS = 10
DOOR = Line("door", (100, 0), (100, 200))  # "in" is to the right
ROOM = Zone("room", [(100, 0), (200, 0), (200, 200), (100, 200)])


def walk(xs, y=100, frames=None, track_id=1, classes=1, lost=False):
    """Returns the table of one track. Each argument but `xs` is one value, or one for each box."""
    x = np.array(xs, float)
    y = np.broadcast_to(y, x.shape)
    return Table(
        frames=np.arange(1, len(x) + 1) if frames is None else np.array(frames),
        ids=np.full(len(x), track_id),
        boxes=np.column_stack([x - 10, y - 80, x + 10, y]),
        scores=np.full(len(x), 0.9),
        classes=np.broadcast_to(classes, x.shape),
        visibility=np.ones(len(x)),
        lost=np.broadcast_to(np.array(lost, bool), x.shape),
    )


def tracks_at(table, number):
    rows = table.between(number, number)
    return Tracks(rows.ids, rows.boxes, rows.scores, rows.classes, np.arange(len(rows)), lost=rows.lost)


def count_live(table, regions, numbers=None, **settings):
    """Returns the events of an `ObjectCounter` that is given these frames, or all, and the counter."""
    counter = ObjectCounter(regions, fps=FPS, **settings)
    events = []
    for number in numbers or range(1, table.frames.max() + 1):
        events += counter.update(tracks_at(table, number), Frame(number, (number - 1) / FPS, None))
    return events + counter.finish(), counter


def write_results(path, *tables):
    lines = []
    for table in tables:
        for row, (left, top, right, bottom) in enumerate(table.boxes):
            box = f"{left},{top},{right - left},{bottom - top}"
            visibility = 0 if table.lost[row] else -1
            lines.append(f"{table.frames[row]},{table.ids[row]},{box},0.9,{table.classes[row]},{visibility},-1\n")
    path.write_text("".join(lines))
    return path
