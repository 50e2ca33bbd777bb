"""Formatting a report's scores as a table."""

import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from memot_jax.evaluation.scoring import Report, Scores

_MAX_WIDTH = 100  # characters; a longer sequence name is wrapped
_COLUMN_GAP = 2


class Column(NamedTuple):
    """A column of the table."""

    title: str
    field: str  # its key in `Scores`
    meaning: str


class Row(NamedTuple):
    """A row of the table, with a cell for each of `COLUMNS`."""

    name: str
    cells: list[str]


COLUMNS = (
    Column(
        "HOTA", "HOTA", "The score to compare by: the geometric mean of DetA and AssA, over IoU thresholds. Up to 100."
    ),
    Column("DetA", "DetA", "How well objects are detected, whatever their ids. Up to 100."),
    Column("AssA", "AssA", "How well each detected object keeps one id that no other has. Up to 100."),
    Column("MOTA", "MOTA", "100 less the false positives, misses and switches per 100 labels. It can be negative."),
    Column("MOTP", "MOTP", "How tightly matched boxes fit: their mean IoU, from 50 to 100."),
    Column("IDF1", "IDF1", "The F1 score of the boxes when each true object may have only one id. Up to 100."),
    Column("IDSW", "IDSW", "Identity switches: the times that an object's id differs from its last."),
    Column("MT", "MT", "Mostly tracked: objects that are tracked for more than 80% of their life."),
    Column("ML", "ML", "Mostly lost: objects that are tracked for less than 20% of their life."),
    Column("FP", "CLR_FP", "False positives: results that match no label at IoU 0.5."),
    Column("FN", "CLR_FN", "False negatives, or misses: labels that no result matches."),
)
HEADER = Row("Sequence", [column.title for column in COLUMNS])


def class_title(class_id: int, class_names: Sequence[str]) -> str:
    """Returns a title such as "class 2 (person)". `class_names` starts at class 1, and may lack this class."""
    if 0 < class_id <= len(class_names):
        return f"class {class_id} ({class_names[class_id - 1]})"
    return f"class {class_id}"


def score_rows(report: Report, class_names: Sequence[str] = ()) -> list[Row]:
    """Returns a row for each sequence, then one for each class, and last the combined row."""
    rows = [_format_row(name, scores) for name, scores in report.sequences.items()]
    rows += [_format_row(class_title(class_id, class_names), scores) for class_id, scores in report.classes.items()]
    return [*rows, _format_row("Combined", report.combined)]


def format_table(report: Report, class_names: Sequence[str] = ()) -> str:
    """Returns the table as plain text of at most 100 columns, followed by the rules that were applied."""
    rows = [HEADER, *score_rows(report, class_names)]
    columns = zip(*(row.cells for row in rows), strict=True)
    cell_widths = [_COLUMN_GAP + max(map(len, column)) for column in columns]
    longest_name = max(len(row.name) for row in rows)
    name_width = min(longest_name, _MAX_WIDTH - sum(cell_widths))

    lines = []
    for row in rows:
        name_lines = textwrap.wrap(row.name, name_width) or [""]
        cells = "".join(map(str.rjust, row.cells, cell_widths, strict=True))
        lines += [*name_lines[:-1], name_lines[-1].ljust(name_width) + cells]
    header, *body, combined = lines
    divider = "-" * len(header)
    rules = [f"Rule: {rule}" for rule in report.rules]
    return "\n".join([header, divider, *body, divider, combined, *rules])


def _format_row(name: str, scores: Scores) -> Row:
    values = [scores[column.field] for column in COLUMNS]
    return Row(name, [str(value) if isinstance(value, int) else f"{value:.3f}" for value in values])
