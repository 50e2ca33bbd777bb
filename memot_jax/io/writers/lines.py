"""Formatting a table's columns as lines of text, with as many decimals as its boxes need."""

import dataclasses
import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from memot_jax.core.geometry import are_normalized
from memot_jax.io.tables import Table

type WriteRows = Callable[[Table], object]  # appends rows, whose frames come after those that it was given before

_NORMALIZED_DECIMALS = 6
_PIXEL_DECIMALS = 2
_SIZE_DIGITS = 3  # a result's typical width or height has at least this many significant digits


def format_lines(template: str, columns: Iterable[Iterable[Any]]) -> str:
    """Returns a line for each row. `template` has a field for each column, as for the % operator."""
    lists = (column.tolist() if isinstance(column, np.ndarray) else column for column in columns)
    return "".join(map(template.__mod__, zip(*lists, strict=True)))


def coordinate_field(boxes: np.ndarray) -> str:
    """Returns the field of a template that resolves these boxes, such as %.2f."""
    return f"%.{_decimals(boxes)}f"


def with_rounded_boxes(table: Table) -> Table:
    """Returns the boxes as they are written, so that formats with sizes and those with corners agree exactly."""
    decimals = _decimals(table.boxes)
    top_left = table.boxes[:, :2].round(decimals)
    sizes = (table.boxes[:, 2:] - table.boxes[:, :2]).round(decimals)
    return dataclasses.replace(table, boxes=np.hstack([top_left, top_left + sizes]))


def _decimals(boxes: np.ndarray) -> int:
    """Returns the number of decimals that resolves these boxes, be they in pixels, normalized, or in degrees."""
    usual = _NORMALIZED_DECIMALS if are_normalized(boxes) else _PIXEL_DECIMALS
    size = (boxes[:, 2:] - boxes[:, :2]).mean() if len(boxes) else 0
    return max(usual, _SIZE_DIGITS - 1 - math.floor(math.log10(size))) if size > 0 else usual
