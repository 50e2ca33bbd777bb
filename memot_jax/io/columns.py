"""From a table's text, as people save it, to named columns of numbers."""

import dataclasses
import decimal
import re
from pathlib import Path

import numpy as np

from memot_jax.core.errors import InputError

_COLUMNS = {  # in the format's order, with the names that a header may give each
    "frame": "frame frameid framenumber frameno frameindex frameidx",
    "id": "id trackid trackerid objectid identity track",
    "left": "left bbleft bboxleft x x1 xmin",
    "top": "top bbtop bboxtop y y1 ymin",
    "width": "width bbwidth bboxwidth w",
    "height": "height bbheight bboxheight h",
    "score": "score conf confidence mark flag notignored",
    "class": "class classid cls category categoryid",
    "visibility": "visibility vis",
    "right": "right x2 xmax",
    "bottom": "bottom y2 ymax",
}
_POSITIONAL = list(_COLUMNS)[:9]
# A number, and then another one or five more columns. "2024 labels, checked" is a title.
_DATA_ROW = re.compile(r'[\s"]*[-+]?[\d.][\d.eE+-]*([\s,;"]+[-+]?[\d.]|"?([,;\t][^,;\t]+){5})')
_PADDING = ' \t,;"'
_FEWEST = 6  # columns


@dataclasses.dataclass(frozen=True)
class Columns:
    """A file's rows, in its own order."""

    path: Path
    lines: np.ndarray  # each row's number in the file
    values: dict[str, np.ndarray]  # float64, but for the ids, which are int64 if that is too coarse
    headed: bool

    def refuse(self, bad: np.ndarray, cause: str) -> None:
        """Raise for the first bad row, if any. `cause` may name its {frame} and {id}."""
        if bad.any():
            row = int(bad.argmax())
            facts = {name: f"{column[row]:.15g}" for name, column in self.values.items()}
            raise InputError(f"{self.path}, row {self.lines[row]}: {cause.format(**facts)}")


def read_columns(path: Path, needs_id: bool) -> Columns:
    """The columns that the header names or, without one, those of the format."""
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    rows = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip(_PADDING)]
    start = next((i for i, (_, line) in enumerate(rows) if _DATA_ROW.match(line)), len(rows))
    names = _header(path, *rows[start - 1], needs_id=needs_id) if start else None
    if start == len(rows) > 0 and names is None:
        raise InputError(f"{path}, row {rows[0][0]}: expected UTF-8 rows of frame, id, left, top, width, height")
    body = _Body(path, rows[start:])
    if names:
        places = {name: place for place, name in enumerate(names) if name and (needs_id or name != "id")}
        matrix = body.numbers(list(places.values()), max(len(names), body.width))
        values = dict(zip(places, matrix.T, strict=True))
    else:
        width = max(body.width, _FEWEST)
        matrix = body.numbers(list(range(width)), width)
        places = {name: place for place, name in enumerate(_positional_names(matrix)[:width])}
        values = dict(zip(places, matrix.T, strict=False))
    columns = Columns(path, body.lines, values, headed=bool(names))
    columns.refuse(~np.isfinite(matrix).all(axis=1), "a value is NaN or infinite")
    if needs_id and values["id"].max(initial=0) >= 2**53 and values["id"].min() >= 0:
        values["id"] = body.whole_numbers(places["id"])
    return columns


class _Body:
    """The rows below the header. Between semicolons or tabs, a comma is a decimal point."""

    def __init__(self, path: Path, rows: list[tuple[int, str]]) -> None:
        self._path, self.lines = path, np.array([number for number, _ in rows], int)
        self._separator = next((s for s in ";\t," if rows and s in rows[0][1].strip()), None)
        self._rows = [line.replace('"', "").rstrip(_PADDING) for _, line in rows]
        if self._separator in (";", "\t"):
            self._rows = [line.replace(",", ".") for line in self._rows]
        self.width = len(self._rows[0].split(self._separator)) if rows else 0

    def numbers(self, places: list[int], most: int) -> np.ndarray:
        """These columns, of rows that have at most so many."""
        if not self._rows:
            return np.zeros((0, len(places)))
        every = len(places) == most  # NumPy then checks the widths itself
        try:
            values = np.loadtxt(
                self._rows, delimiter=self._separator, comments=None, usecols=None if every else places, ndmin=2
            )
            if values.shape[1] == most if every else all(len(row.split(self._separator)) <= most for row in self._rows):
                return values
        except ValueError:
            pass
        for line, row in zip(self.lines, self._rows, strict=True):
            fields = row.split(self._separator)
            if not places[-1] < len(fields) <= most:
                raise InputError(f"{self._path}, row {line}: expected {most} columns, found {len(fields)}")
            for place in places:
                try:
                    float(fields[place])
                except ValueError:
                    cause = f"column {place + 1} is {fields[place][:20]!r}, not a number"
                    raise InputError(f"{self._path}, row {line}: {cause}") from None
        raise InputError(f"{self._path}: not a table of plain numbers")

    def whole_numbers(self, place: int) -> np.ndarray:
        """A column to its last digit. Numbers that outgrow 64 bits give way to their ranks."""
        exact = np.array([int(decimal.Decimal(row.split(self._separator)[place])) for row in self._rows], object)
        return exact.astype(np.int64) if exact.max() < 2**63 else np.unique(exact, return_inverse=True)[1]


def _positional_names(values: np.ndarray) -> list[str]:
    """MOT15's ten columns end in world coordinates, which cannot pass for a class and a visibility."""
    if values.shape[1] < 10:
        return _POSITIONAL
    world = (values[:, 7] != np.round(values[:, 7])) | (values[:, 7] < -1) | (np.abs(values[:, 8]) > 1)
    return _POSITIONAL[:7] if world.any() else _POSITIONAL


def _header(path: Path, number: int, line: str, needs_id: bool) -> list[str] | None:
    """The columns that the line above the data names; None if it is only a title."""
    line = line.strip(_PADDING + "#")
    fields = re.split(r"[,;\t]", line) if re.search(r"[,;\t]", line) else line.split()
    names: list[str] = []
    for field in fields:
        word = re.sub(r"[^a-z0-9]", "", field.lower())
        name = next((name for name, spellings in _COLUMNS.items() if word in spellings.split()), "")
        names.append("" if name in names else name)  # the format's own header has x and y again, for the world
    found = set(names) | (set() if needs_id else {"id"})
    if {"frame", "id", "left", "top"} <= found and ({"width", "height"} <= found or {"right", "bottom"} <= found):
        return names
    if line.count(",") + line.count(";") + line.count("\t") < 5 and len(set(names)) < 3:
        return None
    raise InputError(
        f"{path}, row {number}: not numbers, and not a header that names frame, id, left, top, width and height "
        "(or x1, y1, x2, y2)"
    )
