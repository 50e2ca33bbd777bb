"""Reading MOTChallenge's text format: frame, id, left, top, width, height, and optionally score, class, visibility."""

import dataclasses

import numpy as np

from memot_jax.core.errors import InputError
from memot_jax.io.read_options import ReadOptions
from memot_jax.io.readers.columns import Columns
from memot_jax.io.readers.delimited import DelimitedText, is_number

BOX_COLUMNS = {
    "mot": ("left", "top", "width", "height"),
    "xyxy": ("left", "top", "right", "bottom"),
    "cxcywh": ("centre_x", "centre_y", "width", "height"),
}
_OPTIONAL_COLUMNS = ("score", "class", "visibility", "column_10")
_REQUIRED_COLUMN_COUNT = 6

# How much evidence tells a table in another layout from a strange scene.
_MIN_ROWS = 8
_MIN_FRAMES = 3
_MIN_CORRELATION = 0.7
_MIN_CORNER_FRACTION = 0.99
_SAMPLE_ROWS = 100_000


def read_mot(text: DelimitedText, options: ReadOptions, detections: bool) -> Columns:
    """Reads a table with no header by the positions of its columns. `options` may say that the boxes differ."""
    layout = options.format if options.format in BOX_COLUMNS else "mot"
    all_names = ("frame", "id", *BOX_COLUMNS[layout], *_OPTIONAL_COLUMNS)
    names = all_names[: max(text.width - text.indent, _REQUIRED_COLUMN_COUNT)]
    if detections and options.checks:
        _check_has_id_column(text)
    columns = text.read({name: text.indent + position for position, name in enumerate(names)})
    columns = dataclasses.replace(columns, format="mot", box_layout_is_known=options.format is not None)

    values = columns.values
    if _has_world_coordinates(values):
        del values["class"], values["visibility"], values["column_10"]
    if "visibility" in values:
        # In labels, a visibility of 0 is a real one. Results have -1 in the other rows.
        values["lost"] = (values["visibility"] == 0) & (values["visibility"] < 0).any()
    if options.checks_format and len(columns) >= _MIN_ROWS:
        _check_has_no_index(columns, options)
        _check_sizes_are_not_corners(columns, options)
    return columns


def _has_world_coordinates(values: dict[str, np.ndarray]) -> bool:
    """Returns whether the rows end in MOT15's world coordinates, where later files have a class and a visibility."""
    if "column_10" not in values or "class" not in values:
        return False
    classes = values["class"]
    return bool(((classes % 1 != 0) | (classes < -1) | (np.abs(values["visibility"]) > 1)).any())


def _check_has_id_column(text: DelimitedText) -> None:
    """Rejects detections that have no id column, which would be read one column off."""
    rows = [row[text.indent :][:_REQUIRED_COLUMN_COUNT] for row in text.first_rows]
    numbers = [[float(cell.replace(",", ".")) for cell in row] for row in rows if all(map(is_number, row))]
    if not numbers or any(len(row) != len(numbers[0]) for row in numbers):
        return
    lacks_a_column = len(numbers[0]) < _REQUIRED_COLUMN_COUNT
    if not lacks_a_column:
        _, ids, _, _, widths, heights = np.array(numbers).T
        ids_are_coordinates = (ids != np.floor(ids)).any()
        heights_are_scores = (heights <= 1).all() and (widths > 2).any()
        lacks_a_column = bool(ids_are_coordinates or heights_are_scores)
    if lacks_a_column:
        raise InputError(
            f"{text.first_location}: expected frame, id, left, top, width, height, score; "
            "for other columns, add a header such as frame,x1,y1,x2,y2,score"
        )


def _check_has_no_index(columns: Columns, options: ReadOptions) -> None:
    """Rejects a table whose first column only counts the rows, while its next two look like frames and ids."""
    values = columns.values
    if "score" not in values or (np.diff(values["frame"]) != 1).any():
        return
    frames = values["id"]
    ids = values["left"]
    are_frames = (np.diff(frames) >= 0).all() and len(np.unique(frames)) >= _MIN_FRAMES
    are_ids = (ids % 1 == 0).all() and 2 * len(np.unique(ids)) <= len(ids)
    if are_frames and are_ids:
        raise InputError(
            f"{columns.location(0)}: column 1 only counts the rows, as the index of pandas does; "
            f"save the table with index=False or with its header, or give {options.flag} mot if it holds the frames"
        )


def _check_sizes_are_not_corners(columns: Columns, options: ReadOptions) -> None:
    """Rejects boxes that are wider than their left, and higher than their top, and that grow as those do."""
    step = len(columns) // _SAMPLE_ROWS + 1
    left, top, width, height = (columns.values[name][::step] for name in BOX_COLUMNS["mot"])
    if np.mean((width > left) & (height > top)) < _MIN_CORNER_FRACTION:
        return
    for start, size in (left, width), (top, height):
        varies = len(np.unique(start)) >= _MIN_FRAMES and np.ptp(size) > 0
        if varies and np.corrcoef(start, size)[0, 1] > _MIN_CORRELATION:
            raise InputError(
                f"{columns.location(0)}: columns 5 and 6 hold a corner, not a width and a height, it seems; "
                f"give {options.flag} xyxy if so, and otherwise {options.flag} mot"
            )
