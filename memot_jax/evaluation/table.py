"""A report as plain text, at most 100 columns wide."""

import textwrap
from collections.abc import Sequence

from memot_jax.evaluation.scoring import Report, Scores

_WIDTH = 100
# Each column's field, and what it means.
COLUMNS = {
    "HOTA": ("HOTA", "The score to compare by: the geometric mean of DetA and AssA, over IoU thresholds. Up to 100."),
    "DetA": ("DetA", "How well objects are found, whatever their ids. Up to 100."),
    "AssA": ("AssA", "How well each found object keeps one id that no other has. Up to 100."),
    "MOTA": ("MOTA", "100 less the false boxes, misses and switches per 100 labels. It can be negative."),
    "MOTP": ("MOTP", "How tightly matched boxes fit: their mean IoU, from 50 to 100."),
    "IDF1": ("IDF1", "The share of boxes that are right if each true object may have only one id. Up to 100."),
    "IDSW": ("IDSW", "Identity switches: the times that an object's id differs from its last."),
    "MT": ("MT", "Objects that are tracked for more than 80% of their life."),
    "ML": ("ML", "Objects that are tracked for less than 20% of it."),
    "FP": ("CLR_FP", "False boxes: results that match no label at IoU 0.5."),
    "FN": ("CLR_FN", "Misses: labels that no result matches."),
}


def class_title(kind: int, names: Sequence[str]) -> str:
    """With its name, if the labels give one."""
    return f"class {kind}" + (f" ({names[kind - 1]})" if 0 < kind <= len(names) else "")


def rows_of(report: Report, class_names: Sequence[str] = ()) -> list[tuple[str, list[str]]]:
    """The header, a row for each sequence and class, and the pooled row."""
    classes = ((class_title(kind, class_names), scores) for kind, scores in report.classes.items())
    named = [*report.sequences.items(), *classes, ("Combined", report.combined)]
    return [("Sequence", list(COLUMNS)), *((name, _cells(scores)) for name, scores in named)]


def format_table(report: Report, class_names: Sequence[str] = ()) -> str:
    """Those rows, and the rules that were applied."""
    rows = rows_of(report, class_names)
    widths = [2 + max(map(len, column)) for column in zip(*(cells for _, cells in rows), strict=True)]
    name_width = min(max(len(name) for name, _ in rows), _WIDTH - sum(widths))
    lines = []
    for name, cells in rows:
        *above, last = textwrap.wrap(name, name_width) or [""]
        lines += [*above, last.ljust(name_width) + "".join(map(str.rjust, cells, widths, strict=False))]
    rule = "-" * len(lines[0])
    return "\n".join([lines[0], rule, *lines[1:-1], rule, lines[-1], *(f"Rule: {text}" for text in report.rules)])


def _cells(scores: Scores) -> list[str]:
    values = (scores[field] for field, _ in COLUMNS.values())
    return [str(value) if isinstance(value, int) else f"{value:.3f}" for value in values]
