"""Writing named columns as a CSV file, or as a JSON list with a record on each line."""

import contextlib
import functools
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np

from memot_jax.io import spreadsheets
from memot_jax.io.tables import Table
from memot_jax.io.writers.lines import WriteRows, coordinate_field, format_lines
from memot_jax.io.writers.named_columns import NamedColumns, TrackSummary, box_columns

type RecordFormat = Literal["csv", "json"]

_SECONDS_COLUMNS = ("time", "first_time", "last_time", "duration")
_FIELDS = dict.fromkeys(_SECONDS_COLUMNS, "%.6f") | {"score": "%.4f"}  # other floats are in the boxes' units


@contextlib.contextmanager
def writing_boxes(path: Path, format: RecordFormat, class_names: Mapping[int, str]) -> Iterator[WriteRows]:
    """Yields a function that appends a row for each box to a new file. The tables must have times."""
    with _record_file(path, format, class_names) as file:

        def write(table: Table) -> None:
            file.write(box_columns(table, class_names), coordinate_field(table.boxes))

        write(Table.from_frames([]))  # the header
        yield write


@contextlib.contextmanager
def writing_tracks(path: Path, format: RecordFormat, class_names: Mapping[int, str]) -> Iterator[WriteRows]:
    """Yields a function that takes rows as `writing_boxes` does. A row for each track is written at the end."""
    summary = TrackSummary()
    fields = {"%.2f"}

    def add(table: Table) -> None:
        summary.add(table)
        fields.add(coordinate_field(table.boxes))

    with _record_file(path, format, class_names) as file:
        try:
            yield add
        finally:
            finest = max(fields, key=lambda field: len(field % 0))
            file.write(summary.columns(class_names), finest)


class _RecordFile:
    """Writes rows into an open file. The first call sets the header."""

    def __init__(self, file: IO[str], format: RecordFormat) -> None:
        self._file = file
        self._is_json = format == "json"
        self._encode: Callable[[Any], str] = functools.cache(_json_value if self._is_json else _csv_cell)
        self._is_empty = True

    def write(self, columns: NamedColumns, coordinate_field: str) -> None:
        """Appends rows, and hands them to the operating system."""
        fields = {}
        cells = []
        for name, column in columns.items():
            fields[name], column_cells = self._field_and_cells(column, _FIELDS.get(name, coordinate_field))
            cells.append(column_cells)
        if self._is_json:
            pairs = ", ".join(f'"{name}": {field}' for name, field in fields.items())
            text = format_lines(f",\n{{{pairs}}}", cells)
            text = text.removeprefix(",") if self._is_empty else text
        else:
            header = ",".join(fields) + "\n" if self._is_empty else ""
            text = header + format_lines(",".join(fields.values()) + "\n", cells)
        self._file.write(text)
        self._file.flush()
        self._is_empty = self._is_empty and not text

    def _field_and_cells(self, column: np.ndarray, float_field: str) -> tuple[str, Iterable[Any]]:
        if column.dtype.kind in "iu":
            return "%d", column
        if column.dtype.kind != "f":
            return "%s", map(self._encode, column.tolist())
        is_missing = np.isnan(column)
        if not is_missing.any():
            return float_field, column
        return "%s", np.where(is_missing, self._encode(None), np.strings.mod(float_field, column))


@contextlib.contextmanager
def _record_file(path: Path, format: RecordFormat, class_names: Mapping[int, str]) -> Iterator[_RecordFile]:
    """Yields a new file, which is valid CSV or JSON however the block ends."""
    is_json = format == "json"
    encoding = "utf-8" if is_json else spreadsheets.encoding_for(class_names.values())
    with path.open("w", encoding=encoding, newline="\n") as file:
        file.write("[" if is_json else "")
        try:
            yield _RecordFile(file, format)
        finally:
            file.write("\n]\n" if is_json else "")


def _json_value(value: str | bool | None) -> str:
    return json.dumps(value, ensure_ascii=False)


def _csv_cell(value: str | bool | None) -> str:
    if not isinstance(value, str):
        return "" if value is None else str(value).lower()
    text = spreadsheets.as_text(value)
    needs_quotes = any(mark in text for mark in ',;"')
    return '"' + text.replace('"', '""') + '"' if needs_quotes else text
