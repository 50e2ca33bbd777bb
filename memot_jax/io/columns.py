"""Parsing delimited text, as people save it, into named columns of numbers."""

import csv
import dataclasses
import decimal
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from memot_jax.core.errors import InputError

_MOT_COLUMNS = ("frame", "id", "left", "top", "width", "height", "score", "class", "visibility")
_REQUIRED_COLUMN_COUNT = 6  # frame to height
_MOT15_COLUMN_COUNT = 10

# The names that a header may give each column, in lower case and without punctuation.
_SPELLINGS = {
    "frame": ("frame", "frameid", "framenumber", "frameno", "frameindex", "frameidx"),
    "id": ("id", "trackid", "trackerid", "objectid", "identity", "track"),
    "left": ("left", "bbleft", "bboxleft", "x", "x1", "xmin"),
    "top": ("top", "bbtop", "bboxtop", "y", "y1", "ymin"),
    "width": ("width", "bbwidth", "bboxwidth", "w"),
    "height": ("height", "bbheight", "bboxheight", "h"),
    "score": ("score", "conf", "confidence", "mark", "flag", "notignored"),
    "class": ("class", "classid", "cls", "category", "categoryid"),
    "visibility": ("visibility", "vis"),
    "right": ("right", "x2", "xmax"),
    "bottom": ("bottom", "y2", "ymax"),
}
_COLUMN_BY_SPELLING = {spelling: name for name, spellings in _SPELLINGS.items() for spelling in spellings}

# A number, followed by another number or by five more columns. So "2024 labels, checked" is a title.
_DATA_ROW = re.compile(r'[\s"]*[-+]?[\d.][\d.eE+-]*([\s,;"]+[-+]?[\d.]|"?([,;\t][^,;\t]+){5})')
_PADDING = ' \t,;"'  # what spreadsheets leave at the end of a row, and in an empty row
_PADDING_BUT_QUOTES = _PADDING.replace('"', "")
_MAX_EXACT_FLOAT = 2**53  # float64 cannot tell larger integers apart


@dataclasses.dataclass(frozen=True)
class Columns:
    """A file's values by column, in the order of its rows.

    Attributes:
        path: the file.
        line_numbers: [K] each row's line number, from 1.
        values: [K] float64 for each column, by name. Ids that are too large for float64 are int64.
        has_header: whether a header named the columns.
    """

    path: Path
    line_numbers: np.ndarray
    values: dict[str, np.ndarray]
    has_header: bool

    def reject_rows(self, invalid: np.ndarray, message: str) -> None:
        """Raises `InputError` for the first row where `invalid` [K] is true, if there is one.

        `message` may quote that row's values by column name, as in "{frame}".
        """
        if invalid.any():
            row = int(invalid.argmax())
            row_values = {name: f"{column[row]:.15g}" for name, column in self.values.items()}
            raise InputError(f"{self.path}, row {self.line_numbers[row]}: {message.format(**row_values)}")


def read_columns(path: Path, needs_id: bool) -> Columns:
    """Reads the columns that a file's header names or, if it has no header, MOTChallenge's columns by position.

    Args:
        path: a UTF-8 text file.
        needs_id: whether the id column matters. If not, a header may leave it out.
    """
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    all_lines = text.split("\n")
    numbers = [number for number, line in enumerate(all_lines, 1) if line.strip(_PADDING)]
    lines = [all_lines[number - 1] for number in numbers]
    start = next((index for index, line in enumerate(lines) if _DATA_ROW.match(line)), len(lines))

    header = None
    if start > 0:
        header = _parse_header(lines[start - 1], needs_id, location=f"{path}, row {numbers[start - 1]}")
    rows = _DataRows(path, lines[start:], numbers[start:])
    if header:
        parsed = _read_by_header(rows, header, needs_id)
    elif lines and not rows.count:
        raise InputError(f"{path}, row {numbers[0]}: expected UTF-8 rows of frame, id, left, top, width, height")
    else:
        parsed = _read_by_position(rows)

    values = dict(zip(parsed.positions, parsed.matrix.T, strict=False))
    columns = Columns(path, rows.line_numbers, values, has_header=bool(header))
    columns.reject_rows(~np.isfinite(parsed.matrix).all(axis=1), "a value is NaN or infinite")
    if needs_id and values["id"].max(initial=0) >= _MAX_EXACT_FLOAT and values["id"].min() >= 0:
        values["id"] = rows.exact_integers(parsed.positions["id"], parsed.width)
    return columns


class _ParsedRows(NamedTuple):
    matrix: np.ndarray  # [K, C], the named columns first
    positions: dict[str, int]  # the position in the file of each named column
    width: int  # the most fields that a row may have


def _read_by_header(rows: _DataRows, header: list[str], needs_id: bool) -> _ParsedRows:
    """Reads the columns that the header names. The others may hold anything."""
    positions = {name: position for position, name in enumerate(header) if name}
    if not needs_id:
        positions.pop("id", None)
    width = max(len(header), rows.first_row_width)
    return _ParsedRows(rows.some_columns(list(positions.values()), width), positions, width)


def _read_by_position(rows: _DataRows) -> _ParsedRows:
    """Reads every column, and names them in MOTChallenge's order."""
    width = max(rows.first_row_width, _REQUIRED_COLUMN_COUNT)
    matrix = rows.all_columns(width)
    names = _MOT_COLUMNS[:width]
    if _has_world_coordinates(matrix):
        names = names[: names.index("class")]
    return _ParsedRows(matrix, {name: position for position, name in enumerate(names)}, width)


def _has_world_coordinates(matrix: np.ndarray) -> bool:
    """Returns whether the rows end in MOT15's world coordinates, where later files have a class and a visibility."""
    if matrix.shape[1] < _MOT15_COLUMN_COUNT:
        return False
    classes = matrix[:, _MOT_COLUMNS.index("class")]
    visibility = matrix[:, _MOT_COLUMNS.index("visibility")]
    return bool(((classes != np.round(classes)) | (classes < -1) | (np.abs(visibility) > 1)).any())


def _parse_header(line: str, needs_id: bool, location: str) -> list[str] | None:
    """Returns the name of each column, with "" for one that is not read, or None if the line is only a title."""
    if "\t" not in line.strip():  # a leading tab is then only an indent
        line = line.lstrip()
    # Empty fields at the start stay, because they are columns: pandas and R write their index under no name.
    line = re.sub(r"[;\t]", ",", line.lstrip(' "#').rstrip(_PADDING + "#"))
    names: list[str] = []
    for field in _split_fields(line.replace('"', ""), "," if "," in line else None):
        name = _COLUMN_BY_SPELLING.get(re.sub(r"[^a-z0-9]", "", field.lower()), "")
        names.append("" if name in names else name)  # MOT15's header has x and y again, as world coordinates

    present = set(names)
    required = {"frame", "id", "left", "top"} if needs_id else {"frame", "left", "top"}
    if required <= present and ({"width", "height"} <= present or {"right", "bottom"} <= present):
        return names
    is_title = line.lstrip(",").count(",") + 1 < _REQUIRED_COLUMN_COUNT and len(present) < 3
    if is_title:
        return None
    raise InputError(
        f"{location}: not numbers, and not a header that names frame, id, left, top, width and height "
        "(or x1, y1, x2, y2)"
    )


class _DataRows:
    """The rows below the header. The first one sets the delimiter.

    NumPy parses them if it can, because it is many times faster. Otherwise `csv` does, which understands a quoted
    delimiter and lets an error name its row.
    """

    def __init__(self, path: Path, lines: list[str], line_numbers: list[int]) -> None:
        self.count = len(lines)
        self.line_numbers = np.array(line_numbers, int)
        self._path = path
        first_line = lines[0].strip() if lines else ""
        self._delimiter = next((delimiter for delimiter in ";\t," if delimiter in first_line), None)
        self._rows = [line.rstrip(_PADDING_BUT_QUOTES) for line in lines]
        if self._delimiter in (";", "\t"):  # A comma is then a decimal point.
            self._rows = [row.replace(",", ".") for row in self._rows]
        self._unquoted_rows = [row.replace('"', "").rstrip(_PADDING) for row in self._rows]
        self.first_row_width = len(_split_fields(self._rows[0], self._delimiter)) if lines else 0

    def all_columns(self, width: int) -> np.ndarray:
        """Returns [K, width] floats. Every row must have exactly `width` fields."""
        matrix = self._parse_with_numpy(positions=None)
        if matrix is not None and matrix.shape[1] == width:
            return matrix
        return self._parse_with_csv(list(range(width)), width, _parse_float)

    def some_columns(self, positions: list[int], width: int) -> np.ndarray:
        """Returns [K, len(positions)] floats, for ascending positions. No row may have more than `width` fields."""
        if len(positions) == width:
            return self.all_columns(width)
        matrix = self._parse_with_numpy(positions)
        if matrix is not None and all(len(row.split(self._delimiter)) <= width for row in self._unquoted_rows):
            return matrix
        return self._parse_with_csv(positions, width, _parse_float)

    def exact_integers(self, position: int, width: int) -> np.ndarray:
        """Returns a column as int64, without rounding. If a value does not fit, all are replaced by their ranks."""
        integers = self._parse_with_csv([position], width, _parse_integer, dtype=object).ravel()
        if integers.max() <= np.iinfo(np.int64).max:
            return integers.astype(np.int64)
        _, ranks = np.unique(integers, return_inverse=True)
        return ranks

    def _parse_with_numpy(self, positions: list[int] | None) -> np.ndarray | None:
        """Returns these columns, or all of them for None. Returns None if NumPy cannot parse them."""
        if not self._rows:
            return None
        try:
            return np.loadtxt(self._unquoted_rows, delimiter=self._delimiter, comments=None, usecols=positions, ndmin=2)
        except ValueError:
            return None

    def _parse_with_csv(
        self, positions: list[int], width: int, parse: Callable[[str], Any], dtype: type = float
    ) -> np.ndarray:
        """Returns these columns, or raises `InputError` for the first row that cannot be parsed."""
        values = []
        for line_number, row in zip(self.line_numbers.tolist(), self._rows, strict=True):
            fields = _split_fields(row, self._delimiter)
            if not positions[-1] < len(fields) <= width:
                raise InputError(f"{self._path}, row {line_number}: expected {width} columns, found {len(fields)}")
            for position in positions:
                field = fields[position]
                try:
                    values.append(parse(field))
                except ValueError, decimal.InvalidOperation:
                    problem = f"column {position + 1} is {field[:20]!r}, not a number"
                    raise InputError(f"{self._path}, row {line_number}: {problem}") from None
        return np.array(values, dtype).reshape(self.count, len(positions))


def _split_fields(line: str, delimiter: str | None) -> list[str]:
    """Splits a line at a delimiter, or at whitespace for None. Quotes and trailing empty fields are removed."""
    if delimiter is None:
        line = " ".join(line.split())
        delimiter = " "
    fields = _read_csv_row(line, delimiter)
    if len(fields) < 2:  # The quotes are unbalanced, or a spreadsheet has put them around the whole row.
        fields = _read_csv_row(line.replace('"', ""), delimiter)
    while fields and not fields[-1].strip(_PADDING):
        fields.pop()
    return [field.replace('"', "") for field in fields]


def _read_csv_row(line: str, delimiter: str) -> list[str]:
    """Returns a line's fields, or none if its quotes are unbalanced or a field is longer than `csv` allows."""
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return []


def _parse_float(text: str) -> float:
    if "_" in text:  # Python would read "1_2" as 12.
        raise ValueError(text)
    return float(text)


def _parse_integer(text: str) -> int:
    """Parses an integer of any size, which may be written as "1.0e+20"."""
    return int(decimal.Decimal(text))
