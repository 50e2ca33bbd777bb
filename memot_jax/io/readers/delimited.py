"""Splitting delimited text, as people save it, into a header and rows of cells."""

import csv
import itertools
import re
from collections.abc import Iterator, Mapping
from typing import IO

import numpy as np

from memot_jax.core.errors import InputError
from memot_jax.io.footage import NO_FOOTAGE, Footage
from memot_jax.io.readers.cells import COORDINATE_COLUMNS, TEXT_COLUMNS, CellCollector, Cells
from memot_jax.io.readers.columns import Columns, Places
from memot_jax.io.readers.headers import is_complete, known_columns

_BATCH_CHARACTERS = 1 << 22
_SAMPLE_ROWS = 200  # those from which the layout of a table is told
_DELIMITERS = ";\t,|"  # in the order of preference, as a comma may be a decimal point
_PADDING = ' \t\r\n,;"'  # what spreadsheets leave in an empty row
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_QUOTED_CELL = re.compile(r'"[^"]*"')
_NUMBERED_TITLE = re.compile(r"(?P<word>\D*)(?P<number>\d{1,4})")
_MIN_COLUMNS = 6  # a frame, an id and a box
_MIN_NUMBERS = 4  # a row with a box has at least this many, and a title or a header has fewer
_MIN_KNOWN_TITLES = 3  # a line with fewer is a title, not a header


class DelimitedText:
    """A text table that is read once, in batches of lines.

    Attributes:
        places: how a row is named in a message.
        header: the header's cells. It is empty if there is none, or if it only numbers the columns.
        header_location: the header's file and row, for messages.
        first_rows: the cells of the first rows below it.
        first_location: the file and row of the first of those.
        first_line: that row as it is written.
        delimiter: what separates the cells, or None for white space.
        indent: in a table with no header, the number of columns before the first that holds data.
    """

    def __init__(self, file: IO[str], name: str) -> None:
        self.places = Places(name)
        self._batches = _batches_of_lines(file)
        numbers, lines = next(self._batches, (np.zeros(0, int), []))
        header_index, start = _find_start(lines)
        if lines and header_index is None and start == len(lines):
            location = self.places.describe(numbers[0])
            raise InputError(f"{location}: expected UTF-8 rows of frame, id, left, top, width, height")

        self._header_line = "" if header_index is None else lines[header_index]
        self._first_batch = numbers[start:], lines[start:]
        self.first_line = lines[start] if start < len(lines) else ""
        self.delimiter = _delimiter_of(self._header_line)
        if not self.delimiter or self.delimiter not in self.first_line:
            self.delimiter = _delimiter_of(self.first_line)
        sample = [line for line in lines[start : start + _SAMPLE_ROWS] if line != self._header_line]
        self.first_rows = [_split(line, self.delimiter) for line in sample]
        self.header_location = self.places.describe(numbers[header_index or 0] if lines else 1)
        self.first_location = self.places.describe(numbers[start]) if self.first_line else self.header_location

        self.header = without_padding(_split_header(self._header_line))
        self.indent = 0
        if not self.header or _only_numbers_the_columns(self.header):
            self.indent = min(map(_indent_of, [self.header] if self.header else self.first_rows), default=0)
            self.header = []

    @property
    def width(self) -> int:
        """The number of columns in the first row, without the empty ones at its end."""
        return len(without_padding(self.first_rows[0])) if self.first_rows else 0

    def read(
        self, positions: Mapping[str, int], is_named: bool = False, footage: Footage = NO_FOOTAGE, checks: bool = True
    ) -> Columns:
        """Reads the columns at these positions, and gives them these names. The others may hold anything.

        `is_named` is as for `CellCollector`, and the other arguments are those of its `finish`.
        """
        titles = {name: f"column {position + 1}" for name, position in positions.items()}
        has_decimal_commas = self.delimiter in (";", "\t")
        collector = CellCollector(self.places, titles, is_named, has_decimal_commas)
        for numbers, lines in itertools.chain([self._first_batch], self._batches):
            if self._header_line in lines:  # Each part of a file that was appended to may have its own header.
                numbers = numbers[[line != self._header_line for line in lines]]
                lines = [line for line in lines if line != self._header_line]
            if lines:
                cells = self._parse_with_numpy(lines, positions) or self._parse_each(numbers, lines, positions)
                collector.add(numbers, cells)
        columns = collector.finish(footage, checks)
        if checks and has_decimal_commas:
            _check_no_thousands(columns)
        return columns

    def _parse_with_numpy(self, lines: list[str], positions: Mapping[str, int]) -> dict[str, Cells] | None:
        """Returns the cells of tidy rows, many times faster than `_parse_each`. For other rows it returns None."""
        if not self.first_rows or not max(positions.values()) < len(self.first_rows[0]):
            return None
        fields: list[tuple[str, object]] = [(str(position), "U1") for position in range(len(self.first_rows[0]))]
        for name, position in positions.items():
            fields[position] = name, object if name in TEXT_COLUMNS else float
        try:
            rows = np.loadtxt(lines, np.dtype(fields), delimiter=self.delimiter, quotechar='"', comments=None, ndmin=1)
        except ValueError:
            return None
        has_more_columns = any(rows[name].any() for name, _ in fields[self._most_columns :])
        has_stray_quotes = len(rows) != len(lines) or f'{self.delimiter} "' in lines[0]
        return None if has_more_columns or has_stray_quotes else {name: rows[name] for name in positions}

    def _parse_each(self, numbers: np.ndarray, lines: list[str], positions: Mapping[str, int]) -> dict[str, Cells]:
        """Returns the cells as text, or raises `InputError` for the first row that is too short or too long."""
        least = max(positions.values()) + 1
        most = max(self._most_columns, least)
        rows = [_split(line, self.delimiter) for line in lines]
        for number, line, row in zip(numbers, lines, rows, strict=True):
            if len(row) < least or (len(row) > most and len(without_padding(row)) > most):
                problem = f"expected {most} columns, found {len(without_padding(row))}"
                cause = "; a quoted cell must end on its own line" if line.count('"') % 2 else ""
                raise InputError(f"{self.places.describe(number)}: {problem}{cause}")
        return {name: [row[position] for row in rows] for name, position in positions.items()}

    @property
    def _most_columns(self) -> int:
        return max(self.width, len(self.header))


def is_number(cell: str) -> bool:
    """Returns whether a cell holds a finite number."""
    return bool(_NUMBER.fullmatch(cell.strip()))


def without_padding(cells: list[str]) -> list[str]:
    """Returns a row's cells without the empty ones at its end."""
    count = len(cells)
    while count and not cells[count - 1].strip(_PADDING):
        count -= 1
    return cells[:count]


def _indent_of(cells: list[str]) -> int:
    return next((position for position, cell in enumerate(cells) if cell.strip()), 0)


def _check_no_thousands(columns: Columns) -> None:
    """Rejects boxes in whole pixels, but for some numbers such as 1.044, in which the mark may separate thousands."""
    coordinates = [np.abs(column) for name, column in columns.values.items() if name in COORDINATE_COLUMNS]
    fractional = np.concatenate([column[column % 1 > 0] for column in coordinates])
    could_be_thousands = (fractional > 1) & (fractional < 10) & (fractional == fractional.round(3))
    uses_three_decimals = (fractional != fractional.round(2)).any()
    if could_be_thousands.all() and uses_three_decimals and any(column.max() >= 10 for column in coordinates):
        columns.reject_rows(
            np.logical_or.reduce([column % 1 > 0 for column in coordinates]),
            "a number such as 1.044 may stand for 1044; save the table with no separator of thousands, "
            "or give --no-checks if it is a decimal",
        )


def _batches_of_lines(file: IO[str]) -> Iterator[tuple[np.ndarray, list[str]]]:
    """Yields the lines that are not empty, in batches, after their line numbers."""
    line_count = 0
    while lines := file.readlines(_BATCH_CHARACTERS):
        contents = list(map(str.lstrip, lines, itertools.repeat(_PADDING)))
        numbers = np.arange(1, len(lines) + 1) + line_count
        line_count += len(lines)
        if all(contents):
            yield numbers, lines
        elif any(contents):
            yield numbers[list(map(bool, contents))], list(itertools.compress(lines, contents))


def _find_start(lines: list[str]) -> tuple[int | None, int]:
    """Returns the index of the header, if there is one, and that of the first row. Lines before those are titles."""
    likely_header = None
    for index, line in enumerate(lines[:_SAMPLE_ROWS]):
        cells = without_padding(_split_header(line))
        known = known_columns(cells)
        if is_complete(known) or _only_numbers_the_columns(cells):
            return index, index + 1
        if sum(map(is_number, cells)) >= _MIN_NUMBERS:
            return (likely_header if likely_header == index - 1 else None), index
        filled_count = sum(bool(cell.strip()) for cell in cells)
        is_delimited = _delimiter_of(line) is not None
        if len(known) >= _MIN_KNOWN_TITLES or (is_delimited and filled_count >= _MIN_COLUMNS):
            likely_header = index
    return likely_header, len(lines) if likely_header is None else likely_header + 1


def _only_numbers_the_columns(cells: list[str]) -> bool:
    """Returns whether these are the titles that pandas (0, 1, ...), R (V1, V2, ...) and others give unnamed columns."""
    matches = [_NUMBERED_TITLE.fullmatch(title.strip()) for title in cells[_indent_of(cells) :]]
    words = {match and match["word"] for match in matches}
    if len(matches) < _MIN_COLUMNS or len(words) > 1 or None in words:
        return False
    numbers = [int(match["number"]) for match in matches if match]
    first = numbers[0]
    return numbers == list(range(first, first + len(numbers))) and (first == 0 or (first == 1 and words != {""}))


def _delimiter_of(line: str) -> str | None:
    """Returns the delimiter that a line has outside its quoted cells or, if the whole line is quoted, within it."""
    for text in _QUOTED_CELL.sub("", line).strip(), line.strip():
        for delimiter in _DELIMITERS:
            if delimiter in text:
                return delimiter
    return None


def _split_header(line: str) -> list[str]:
    """Splits a line by its own delimiter. NumPy writes "# " before a header."""
    return _split(line.lstrip(" #"), _delimiter_of(line))


def _split(line: str, delimiter: str | None) -> list[str]:
    """Returns a line's cells, without their quotes. With no delimiter, it is split at white space."""
    line = line.rstrip("\r\n")
    if '"' not in line:
        return line.split(delimiter)
    if delimiter is None:
        line = " ".join(line.split())
    cells = _read_csv_row(line, delimiter or " ")
    if len(without_padding(cells)) == 1:  # A spreadsheet has put quotes around the whole row.
        cells = _read_csv_row(cells[0], delimiter or " ")
    return cells or line.replace('"', "").split(delimiter)


def _read_csv_row(line: str, delimiter: str) -> list[str]:
    """Returns a line's cells, or none if its quotes are unbalanced or a cell is longer than `csv` allows."""
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True, strict=True), [])
    except csv.Error:
        return []
