"""Counts as a table for the terminal, as JSON and as CSV."""

import csv
import json
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from memot_jax.core.files import atomic_write
from memot_jax.counting.counts import ALL_CLASSES, Counts, Totals
from memot_jax.counting.regions import Line
from memot_jax.io.spreadsheets import as_text, encoding_for

_NAME_COLUMNS = ("name", "class")
_TITLES = {"started_inside": "started inside", "mean_occupancy": "mean inside", "peak_occupancy": "peak inside"}
_COLUMN_GAP = "  "


def format_tables(counts: Counts, bin_seconds: float | None = None) -> str:
    """Returns a table of the lines, and one of the zones."""
    rows = counts.rows(bin_seconds)
    line_names = {region.name for region in counts.regions if isinstance(region, Line)}
    classes: dict[str, set[str]] = {}
    for row in rows:
        classes.setdefault(row["name"], set()).add(row["class"])
    # Where there is one class, its rows say the same as those of all classes.
    rows = [row for row in rows if row["class"] != ALL_CLASSES or len(classes[row["name"]]) != 2]
    groups = {
        "line": [row for row in rows if row["name"] in line_names],
        "zone": [row for row in rows if row["name"] not in line_names],
    }
    return (
        "\n\n".join(_format_table(title, group) for title, group in groups.items() if group) or "There are no tracks."
    )


def format_json(counts: Counts, bin_seconds: float | None = None) -> str:
    """Returns the totals as JSON, with a list of its events for each line and zone."""
    totals = counts.totals(bin_seconds)
    by_name = totals["lines"] | totals["zones"]
    for part in by_name.values():
        part["events"] = []
    for row in counts.event_rows():
        by_name[row.pop("name")]["events"].append({key: value for key, value in row.items() if value is not None})
    return json.dumps(totals, indent=2)


def write_csv(path: Path, columns: Sequence[str], rows: list[Totals]) -> None:
    """Writes records as CSV. A name that a spreadsheet would take for a formula or a number stays text."""
    names = {row[column] for row in rows for column in _NAME_COLUMNS}
    cells = {name: as_text(name) for name in names}
    with atomic_write(path) as partial, partial.open("w", encoding=encoding_for(names), newline="") as file:
        writer = csv.DictWriter(file, columns)
        writer.writeheader()
        writer.writerows(row | {column: cells[row[column]] for column in _NAME_COLUMNS} for row in rows)


def _format_table(title: str, rows: list[Totals]) -> str:
    columns = []
    for key in rows[0]:
        heading = title if key == "name" else _TITLES.get(key, key.replace("_seconds", " (s)").replace("_", " "))
        cells = [heading.replace(" frames", " (frames)"), *(_format_cell(key, row[key]) for row in rows)]
        width = max(map(_display_width, cells))
        paddings = [" " * (width - _display_width(cell)) for cell in cells]
        pairs = zip(cells, paddings, strict=True)
        columns.append([cell + padding if key in _NAME_COLUMNS else padding + cell for cell, padding in pairs])
    return "\n".join(_COLUMN_GAP.join(cells) for cells in zip(*columns, strict=True))


def _format_cell(key: str, value: str | float | None) -> str:
    if value is None:
        return "-"
    if key in ("start", "end"):
        return f"{value:.3f}".rstrip("0").rstrip(".")
    if key == "mean_occupancy":
        return f"{value:.2f}"
    return f"{value:.1f}" if "dwell" in key else str(value)


def _display_width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)
