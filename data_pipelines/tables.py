"""MOTChallenge text: one box a row, as frame, id, left, top, width, height, score, class, visibility."""

import dataclasses
import re
from pathlib import Path

import numpy as np

from data_pipelines.errors import InputError

NO_CLASS = -1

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


@dataclasses.dataclass(frozen=True)
class Table:
    """Labels, results or detections, in frame order."""

    frames: np.ndarray  # [K], from 1
    ids: np.ndarray  # [K]; in detections, each row's place in its file
    boxes: np.ndarray  # [K, 4] as (x1, y1, x2, y2) in pixels
    scores: np.ndarray  # [K]; in labels, 0 marks a row to ignore
    classes: np.ndarray  # [K]; NO_CLASS where there is none
    visibility: np.ndarray  # [K]; 1 where there is none

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, rows: np.ndarray | slice) -> "Table":
        return Table(*(getattr(self, field.name)[rows] for field in dataclasses.fields(self)))

    def between(self, first: int, last: int) -> "Table":
        """The rows of these frames, both included."""
        return self[slice(*np.searchsorted(self.frames, [first, last + 1]))]


def read_table(path: Path, last_frame: int | None = None, detections: bool = False) -> Table:
    """Read labels or results; or `detections`, whose ids are not read. What could be misread is refused by row."""
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    rows = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip(_PADDING)]
    start = next((i for i, (_, line) in enumerate(rows) if _DATA_ROW.match(line)), len(rows))
    names = _header(path, *rows[start - 1], needs_id=not detections) if start else None
    if start == len(rows) > 0 and names is None:
        raise InputError(f"{path}, row {rows[0][0]}: expected rows of frame, id, left, top, width, height")
    rows = rows[start:]
    if names:
        used = [place for place, name in enumerate(names) if name and not (detections and name == "id")]
        values = _numbers(path, rows, used[-1] + 1, used, len(names))
        column = dict(zip((names[place] for place in used), values.T, strict=True))
    else:
        values = _numbers(path, rows, 6)
        column = dict(zip(_positional_names(values), values.T, strict=False))
    if detections:
        if not names and _lacks_id(column):
            raise InputError(
                f"{path}, row {rows[0][0]}: expected frame, id, left, top, width, height, score; "
                "for other columns, add a header such as frame,x1,y1,x2,y2,score"
            )
        column["id"] = np.arange(len(values))

    def refuse(bad: np.ndarray, cause: str) -> None:
        if bad.any():
            row = int(bad.argmax())
            cause = cause.format(frame=f"{column['frame'][row]:.15g}", id=f"{column['id'][row]:.15g}")
            raise InputError(f"{path}, row {rows[row][0]}: {cause}")

    refuse(~np.isfinite(values).all(axis=1), "a value is NaN or infinite")
    for name in ("frame", "id", "class"):
        if name in column:
            refuse((column[name] % 1 != 0) | (column[name] >= 2**53), f"the {name} is not a whole number below 2^53")
    frames, ids = column["frame"].astype(np.int64), column["id"].astype(np.int64)
    refuse(frames < 1, "frame {frame}, but frames count from 1; if this file counts from 0, add 1 to every frame")
    refuse(frames > (last_frame or np.inf), f"frame {{frame}} is past the sequence's last, {last_frame}")
    refuse(ids < 0, "id {id} is no identity; detections cannot serve as labels or results")
    by_id = np.lexsort((ids, frames))
    repeated = np.zeros(len(ids), bool)
    repeated[by_id[1:]] = (np.diff(frames[by_id]) == 0) & (np.diff(ids[by_id]) == 0)
    refuse(repeated, "id {id} appears twice in frame {frame}")

    left, top = column["left"], column["top"]
    right = column["right"] if "right" in column else left + column["width"]
    bottom = column["bottom"] if "bottom" in column else top + column["height"]
    ones = np.ones(len(ids))
    visibility = column.get("visibility", ones)
    table = Table(
        frames=frames,
        ids=ids,
        boxes=np.stack([left, top, right, bottom], axis=1),
        scores=column.get("score", ones),
        classes=column.get("class", NO_CLASS * ones).astype(np.int64),
        visibility=np.where(visibility < 0, 1, visibility),
    )
    return table[np.argsort(frames, kind="stable")]


def format_results(frame: int, ids: np.ndarray, boxes: np.ndarray, scores: np.ndarray, classes: np.ndarray) -> str:
    """One frame's rows of a results file. `boxes` are corners."""
    return "".join(
        f"{frame},{identity},{x1:.2f},{y1:.2f},{x2 - x1:.2f},{y2 - y1:.2f},{score:.4f},{kind},-1,-1\n"
        for identity, (x1, y1, x2, y2), score, kind in zip(ids, boxes.tolist(), scores, classes, strict=True)
    )


def _lacks_id(column: dict[str, np.ndarray]) -> bool:
    """Whether the columns are one short: a coordinate in the id's place, or a score in the height's."""
    return bool((column["id"] % 1 > 0).any() or ((column["height"] <= 1).all() and (column["width"] > 2).any()))


def _positional_names(values: np.ndarray) -> list[str]:
    """MOT15's ten columns end in world coordinates, which cannot pass for a class and a visibility."""
    if values.shape[1] < 10:
        return _POSITIONAL
    world = (values[:, 7] % 1 != 0) | (values[:, 7] < NO_CLASS) | (np.abs(values[:, 8]) > 1)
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


def _numbers(
    path: Path, rows: list[tuple[int, str]], fewest: int, used: list[int] | None = None, named: int = 0
) -> np.ndarray:
    """The rows as a matrix, of the `used` columns or all. Between semicolons or tabs, a comma is a decimal point."""
    if not rows:
        return np.zeros((0, len(used) if used else fewest))
    separator = next((s for s in ";\t," if s in rows[0][1]), None)
    lines = [line.replace('"', "").rstrip(_PADDING) for _, line in rows]
    if separator in (";", "\t"):
        lines = [line.replace(",", ".") for line in lines]
    most = max(fewest, named, len(lines[0].split(separator)))
    least = fewest if used else most
    try:
        values = np.loadtxt(lines, delimiter=separator, comments=None, usecols=used, ndmin=2)
        if all(len(line.split(separator)) <= most for line in lines) if used else values.shape[1] == most:
            return values
    except ValueError:
        pass
    for (number, _), line in zip(rows, lines, strict=True):
        fields = line.split(separator)
        if not least <= len(fields) <= most:
            raise InputError(f"{path}, row {number}: expected {most} columns, found {len(fields)}")
        for place in used or range(most):
            try:
                float(fields[place])
            except ValueError:
                cause = f"column {place + 1} is {fields[place][:20]!r}, not a number"
                raise InputError(f"{path}, row {number}: {cause}") from None
    raise InputError(f"{path}: not a table of plain numbers")
