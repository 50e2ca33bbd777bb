"""Writing MOTChallenge's text format, as TrackEval reads it."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from memot_jax.io.tables import Table
from memot_jax.io.writers.lines import coordinate_field, format_lines


def format_mot(table: Table) -> str:
    """Returns the lines of a results file. The visibility is 0 for a lost track, and otherwise -1."""
    return format_mot_lines(table, "%.4f,%d,%d,-1", [table.scores, table.classes, np.where(table.lost, 0, -1)])


def format_mot_lines(table: Table, ending: str, last_columns: Iterable[Iterable[Any]]) -> str:
    """Returns lines of frame, id, left, top, width and height, and then other columns in the template `ending`."""
    left, top, right, bottom = table.boxes.T
    template = ",".join(["%d", "%d", *[coordinate_field(table.boxes)] * 4, ending]) + "\n"
    return format_lines(template, [table.frames, table.ids, left, top, right - left, bottom - top, *last_columns])
