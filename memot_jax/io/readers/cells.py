"""Turning cells of text or JSON into columns of numbers, a batch of rows at a time."""

import collections
import contextlib
import dataclasses
import decimal
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from memot_jax.core.errors import InputError, warn_input
from memot_jax.io.classes import NO_CLASS
from memot_jax.io.footage import NO_FOOTAGE, Footage
from memot_jax.io.images import IMAGE_SUFFIXES
from memot_jax.io.readers.columns import NO_ID, STATUSES, Columns, Places
from memot_jax.io.spreadsheets import from_text

type Cells = Sequence[Any] | np.ndarray

# These columns may hold words. They have few distinct values, so each of those is interpreted only once.
TEXT_COLUMNS = frozenset({"frame", "id", "class", "class_name", "status", "lost", "video"})

COORDINATE_COLUMNS = ("left", "top", "right", "bottom", "width", "height", "centre_x", "centre_y")
_MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "none", "null"})  # as pandas, R and Excel write it
_FALSE = ("false", "0", "0.0")
_TRUE = ("true", "1", "1.0")
_MAX_EXACT_FLOAT = 2**53  # float64 cannot tell larger integers apart
_UNDECODABLE = "\ufffd"


class _TextColumn(NamedTuple):
    texts: list[str]  # the distinct cells
    codes: np.ndarray  # [K] indices into `texts`


class CellCollector:
    """Gathers a table's cells in batches, and makes `Columns` of them. Only the numbers are kept in memory.

    Args:
        places: how a row is named in a message.
        titles: what a message calls each column, by its name in `Columns.values`.
        is_named: whether the file names its columns. If so, cells may be empty, and ids and frames may be words.
        has_decimal_commas: whether a comma within a number may be its decimal point.
    """

    def __init__(
        self, places: Places, titles: Mapping[str, str], is_named: bool = True, has_decimal_commas: bool = False
    ) -> None:
        self._places = places
        self._titles = titles
        self._is_named = is_named
        self._has_decimal_commas = has_decimal_commas
        self._line_numbers = [np.zeros(0, np.int64)]
        self._batches = {name: [np.zeros(0, np.int32 if name in TEXT_COLUMNS else float)] for name in titles}
        self._codes: dict[str, dict[Any, int]] = {
            name: collections.defaultdict(itertools.count().__next__) for name in titles if name in TEXT_COLUMNS
        }
        self._decimal_marks: dict[str, str] = {}  # an example of a number with each

    def add(self, line_numbers: Cells, cells: Mapping[str, Cells]) -> None:
        """Adds a batch of rows, given as the cells of each column."""
        self._line_numbers.append(np.asarray(line_numbers, np.int64))
        for name, batches in self._batches.items():
            batches.append(self._encode(name, cells[name]) if name in TEXT_COLUMNS else self._parse(name, cells[name]))

    def finish(self, footage: Footage = NO_FOOTAGE, checks: bool = True) -> Columns:
        """Returns the columns. A value that cannot be used raises `InputError`."""
        values = {name: np.concatenate(self._batches.pop(name)) for name in self._titles}
        columns = Columns(self._places, np.concatenate(self._line_numbers), values)
        if self._is_named:
            columns = _without_blanks(columns)
        for name in self._titles:
            if name in columns.values and name not in TEXT_COLUMNS:
                message = f"a value is NaN or infinite, or is missing, in {_quoted(self._titles[name])}"
                columns.reject_rows(~np.isfinite(columns.values[name]), message)

        text = {name: self._text_column(name, columns.values.pop(name)) for name in self._codes}
        if "video" in text and checks:
            self._check_one_video(columns, text["video"])
        if "frame" in text:
            columns.values["frame"] = self._frames(columns, text["frame"], footage)
        if "id" in text:
            columns.values["id"] = self._ids(columns, text["id"])
        if "status" in text:
            columns.values.update(_statuses(columns, text["status"], text.get("lost")))
        return self._with_classes(columns, text.get("class"), text.get("class_name"))

    def _encode(self, name: str, cells: Cells) -> np.ndarray:
        """Returns the same code for each cell that has the same content."""
        code_of = self._codes[name].__getitem__
        try:
            return np.fromiter(map(code_of, cells), np.int32, len(cells))
        except TypeError:  # a list or an object in JSON
            return np.fromiter(map(code_of, map(str, cells)), np.int32, len(cells))

    def _parse(self, name: str, cells: Cells) -> np.ndarray:
        """Returns the cells as float64, with NaN for a missing value."""
        if isinstance(cells, np.ndarray):
            return np.array(cells, float)
        if set(map(type, cells)) <= {float, int, type(None)}:
            with contextlib.suppress(OverflowError):
                return np.array(cells, float)
        numbers = np.empty(len(cells))
        for row, cell in enumerate(cells):
            text = _text_of(cell)
            number = self._number(text)
            line_number = int(self._line_numbers[-1][row])
            if number is None:
                raise self._not_a_number(name, text, line_number)
            if self._has_decimal_commas:
                self._check_decimal_mark(text, line_number)
            numbers[row] = number
        return numbers

    def _number(self, text: str) -> float | None:
        """Returns the number that a cell holds, NaN if it is missing, or None if it holds something else."""
        if "_" in text:  # Python would read "1_2" as 12.
            return None
        text = text.replace("\N{MINUS SIGN}", "-")
        if self._has_decimal_commas:
            text = text.replace(",", ".")
        try:
            return float(text[:-1]) / 100 if text.endswith("%") else float(text)
        except ValueError:
            return math.nan if self._is_named and text.casefold() in _MISSING else None

    def _check_decimal_mark(self, text: str, line_number: int) -> None:
        """Rejects a table with both commas and points in its numbers, because one of them then marks thousands."""
        for mark in ",.":
            if mark in text.rstrip(","):
                self._decimal_marks.setdefault(mark, text)
        if len(self._decimal_marks) > 1:
            first, second = self._decimal_marks.values()
            raise InputError(
                f"{self._places.describe(line_number)}: {first} and {second} have different decimal marks; "
                "save the table with no separator of thousands"
            )

    def _not_a_number(self, name: str, text: str, line_number: int) -> InputError:
        return InputError(f"{self._places.describe(line_number)}: {self._titles[name]} is {text[:20]!r}, not a number")

    def _text_column(self, name: str, codes: np.ndarray) -> _TextColumn:
        """Returns a column with only those of its distinct cells that are in use."""
        is_used = np.bincount(codes, minlength=len(self._codes[name])) > 0
        texts = [_text_of(cell) for cell in itertools.compress(self._codes[name], is_used)]
        return _TextColumn(texts, (np.cumsum(is_used, dtype=np.int32) - 1)[codes])

    def _numbers(self, columns: Columns, name: str, column: _TextColumn, may_be_words: bool) -> np.ndarray | None:
        """Returns the number of each distinct cell, or None if the column holds words.

        It holds words if at least half of its distinct cells are. Fewer are mistakes, and raise `InputError`.
        """
        numbers = [self._number(text) for text in column.texts]
        word_count = numbers.count(None)
        if not word_count:
            return np.array(numbers, float)
        if may_be_words and 2 * word_count >= len(numbers):
            return None
        code = numbers.index(None)
        raise self._not_a_number(name, column.texts[code], columns.line_numbers[np.argmax(column.codes == code)])

    def _frames(self, columns: Columns, column: _TextColumn, footage: Footage) -> np.ndarray:
        """Returns each row's frame, which the file gives as a number or as the name of an image."""
        are_file_names = self._is_named and all(text.lower().endswith(tuple(IMAGE_SUFFIXES)) for text in column.texts)
        numbers = self._numbers(columns, "frame", column, may_be_words=are_file_names)
        if numbers is None:
            numbers = np.array(footage.frame_numbers(column.texts, self._places.path), float)
        frames = numbers[column.codes]
        columns.reject_rows(~np.isfinite(frames), "a value is NaN or infinite, or is missing, in the frame's column")
        return frames

    def _ids(self, columns: Columns, column: _TextColumn) -> np.ndarray:
        """Returns each row's id as int64, or `NO_ID`. Words, and numbers that do not fit, become their ranks."""
        numbers = self._numbers(columns, "id", column, may_be_words=self._is_named)
        if numbers is None:
            return _ranks([None if _is_missing(text) or text == "-1" else text for text in column.texts])[column.codes]
        if self._is_named:
            numbers[np.isnan(numbers)] = NO_ID
        columns.reject_rows(~np.isfinite(numbers)[column.codes], "a value is NaN or infinite in the id's column")
        columns.reject_rows((numbers % 1 != 0)[column.codes], "the id is not a whole number")
        numbers[numbers < 0] = NO_ID
        if numbers.max(initial=0) < _MAX_EXACT_FLOAT:
            return numbers.astype(np.int64)[column.codes]
        exact = [
            int(number) if number < _MAX_EXACT_FLOAT else int(decimal.Decimal(text.replace(",", ".").rstrip("%")))
            for text, number in zip(column.texts, numbers.tolist(), strict=True)
        ]
        if max(exact) <= np.iinfo(np.int64).max:
            return np.array(exact, np.int64)[column.codes]
        return _ranks([None if number == NO_ID else number for number in exact], first=0)[column.codes]

    def _with_classes(self, columns: Columns, classes: _TextColumn | None, names: _TextColumn | None) -> Columns:
        """Adds the column of class ids, and their names. Names that have no ids are numbered in alphabetical order."""
        numbers = self._numbers(columns, "class", classes, may_be_words=True) if classes else None
        if classes and numbers is None:
            names = classes
        texts = [from_text(text) for text in names.texts] if names else []
        if names:
            is_undecodable = np.array([_UNDECODABLE in text for text in texts], bool)
            columns.reject_rows(is_undecodable[names.codes], "the class name is not UTF-8; save the file as UTF-8")

        if classes and numbers is not None and not (self._is_named and np.isnan(numbers).all()):
            if self._is_named:
                numbers[np.isnan(numbers)] = NO_CLASS
            class_ids = numbers[classes.codes]
            columns.reject_rows(~np.isfinite(class_ids), "a value is NaN or infinite in the class's column")
            columns.values["class"] = class_ids
            if names and any(texts) and (numbers % 1 == 0).all():
                return dataclasses.replace(columns, class_names=_names_by_id(columns, _TextColumn(texts, names.codes)))
        elif names and any(texts):
            class_ids = _ranks([text or None for text in texts])
            columns.values["class"] = class_ids[names.codes]
            class_names = {class_id: text for class_id, text in zip(class_ids.tolist(), texts, strict=True) if text}
            return dataclasses.replace(columns, class_names=class_names, has_class_ids=False)
        return columns

    def _check_one_video(self, columns: Columns, videos: _TextColumn) -> None:
        if len(set(videos.texts)) > 1:
            first = videos.texts[videos.codes[0]]
            is_other = np.array([text != first for text in videos.texts])[videos.codes]
            raise InputError(
                f"{columns.location(int(is_other.argmax()))}: {self._titles['video']} names a second video or camera; "
                "give each a file of its own, or read them as one with --no-checks"
            )


def _text_of(cell: Any) -> str:
    """Returns a cell as text, without the spaces around it."""
    return "" if cell is None else str(cell).strip()


def _is_missing(text: str) -> bool:
    return text.casefold() in _MISSING


def _quoted(text: str) -> str:
    """Returns text that `Columns.reject_rows` prints as it is."""
    return text.replace("{", "{{").replace("}", "}}")


def _ranks(keys: list[Any], first: int = 1) -> np.ndarray:
    """Returns the rank of each key among the distinct ones, counted from `first`, or -1 for None."""
    ranks = {key: rank for rank, key in enumerate(sorted(set(keys) - {None}), first)}
    return np.array([ranks.get(key, -1) for key in keys], np.int64)


def _without_blanks(columns: Columns) -> Columns:
    """Leaves out the rows that only stand for a frame with no box, and the optional columns that are all empty."""
    box_columns = [column for name, column in columns.values.items() if name in COORDINATE_COLUMNS]
    columns = columns.select(~np.logical_and.reduce([np.isnan(column) for column in box_columns]))
    for name in "score", "visibility", "time":
        if name in columns.values and np.isnan(columns.values[name]).all():
            del columns.values[name]
    return columns


def _names_by_id(columns: Columns, names: _TextColumn) -> dict[int, str]:
    """Returns each class id's name. If an id has several, the column may name something else, and none is returned."""
    name_ranks = _ranks([text or None for text in names.texts])[names.codes]
    rows = np.flatnonzero(name_ranks > 0)
    class_ids, firsts, positions = np.unique(columns.values["class"][rows], return_index=True, return_inverse=True)
    differs = name_ranks[rows[firsts]][positions] != name_ranks[rows]
    if differs.any():
        location = columns.location(rows[differs.argmax()])
        warn_input(f"{location}: this class id had another name in an earlier row, so only the ids are read")
        return {}
    first_codes = names.codes[rows[firsts]]
    return {int(class_id): names.texts[code] for class_id, code in zip(class_ids, first_codes, strict=True)}


def _statuses(columns: Columns, status: _TextColumn, lost: _TextColumn | None) -> dict[str, np.ndarray]:
    """Returns the columns "status" and "lost" as `memot track` writes them. Another tool's status is not read."""
    is_known = [text.casefold() in STATUSES for text in status.texts]
    if not (all(is_known) or (lost and any(is_known))):
        return {}
    statuses = _indices_among(STATUSES, status)
    columns.reject_rows(statuses < 0, f"the status is none of {', '.join(STATUSES)}")
    if not lost:
        return {"status": statuses, "lost": statuses == STATUSES.index("predicted")}
    truths = _indices_among((*_FALSE, *_TRUE), lost)
    columns.reject_rows(truths < 0, "the column lost has neither true nor false")
    return {"status": statuses, "lost": truths >= len(_FALSE)}


def _indices_among(words: tuple[str, ...], column: _TextColumn) -> np.ndarray:
    """Returns the index of each row's word, in any letter case, or -1 where it is none of these."""
    indices = {word: index for index, word in enumerate(words)}
    return np.array([indices.get(text.casefold(), -1) for text in column.texts], np.int8)[column.codes]
