"""Formatting the scores of one or more results as a table, and listing where they differ."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from memot_jax.evaluation.differences import MIN_BOXES, Difference
from memot_jax.evaluation.scoring import Report, Scores
from memot_jax.evaluation.timelines import Kind, Mistake

_MAX_WIDTH = 100  # characters; a longer sequence name is wrapped
_MIN_NAME_WIDTH = 12
_COLUMN_GAP = 2
_LISTED_DIFFERENCES = 10

NO_DIFFERENCES = f"They differ in no switch or merge, and in no miss or false track of {MIN_BOXES} boxes or more."


class Column(NamedTuple):
    """A column of the table."""

    title: str
    field: str  # its key in `Scores`
    meaning: str
    lower_is_better: bool = False

    def cell(self, scores: Scores) -> str:
        """Returns this column's value as text."""
        value = scores[self.field]
        return str(value) if isinstance(value, int) else f"{value:.3f}"


class Group(NamedTuple):
    """The rows of one sequence, of one class, or of all combined."""

    title: str
    scores: dict[str, Scores]  # by the result's name


COLUMNS = (
    Column(
        "HOTA", "HOTA", "The score to compare by: the geometric mean of DetA and AssA, over IoU thresholds. Up to 100."
    ),
    Column("DetA", "DetA", "How well objects are detected, whatever their ids. Up to 100."),
    Column("AssA", "AssA", "How well each detected object keeps one id that no other has. Up to 100."),
    Column("MOTA", "MOTA", "100 less the false positives, misses and switches per 100 labels. It can be negative."),
    Column("MOTP", "MOTP", "How tightly matched boxes fit: their mean IoU, from 50 to 100."),
    Column("IDF1", "IDF1", "The F1 score of the boxes when each true object may have only one id. Up to 100."),
    Column("IDSW", "IDSW", "Identity switches: the times that an object's id differs from its last.", True),
    Column("MT", "MT", "Mostly tracked: objects that are tracked for more than 80% of their life."),
    Column("ML", "ML", "Mostly lost: objects that are tracked for less than 20% of their life.", True),
    Column("FP", "CLR_FP", "False positives: results that match no label at IoU 0.5.", True),
    Column("FN", "CLR_FN", "False negatives, or misses: labels that no result matches.", True),
    Column("Merges", "Merges", "The times that an id passes from one object to another.", True),
)


def group_scores(reports: Mapping[str, Report], class_names: Mapping[int, str]) -> list[Group]:
    """Returns a group for each sequence, then one for each class, and last the combined one."""
    sequences: dict[str, dict[str, Scores]] = {}
    classes: dict[int, dict[str, Scores]] = {}
    for name, report in reports.items():
        for sequence, scores in report.sequences.items():
            sequences.setdefault(sequence, {})[name] = scores
        for class_id, scores in report.classes.items():
            classes.setdefault(class_id, {})[name] = scores
    groups = [Group(sequence, scores) for sequence, scores in sequences.items()]
    groups += [Group(class_title(class_id, class_names), classes[class_id]) for class_id in sorted(classes)]
    return [*groups, Group("Combined", {name: report.combined for name, report in reports.items()})]


def class_title(class_id: int, class_names: Mapping[int, str]) -> str:
    """Returns a title such as "class 2 (person)", or "class 2" if it has no name."""
    return f"class {class_id} ({class_names[class_id]})" if class_id in class_names else f"class {class_id}"


def list_rules(reports: Mapping[str, Report]) -> list[str]:
    """Returns the rules that were applied. One that did not apply to every result names those that it did."""
    names_by_rule: dict[str, list[str]] = {}
    for name, report in reports.items():
        for rule in report.rules:
            names_by_rule.setdefault(rule, []).append(name)
    return [
        rule if len(names) == len(reports) else f"in {' and '.join(names)}, {rule}"
        for rule, names in names_by_rule.items()
    ]


def describe_mistake(mistake: Mistake) -> str:
    """Returns a few words such as "object 3 goes from id 4 to 9"."""
    start = mistake.start
    end = mistake.end
    return {
        Kind.SWITCH: f"object {end.object_id} goes from id {start.track_id} to {end.track_id}",
        Kind.MERGE: f"id {end.track_id} goes from object {start.object_id} to {end.object_id}",
        Kind.MISS: f"object {end.object_id} is not tracked",
        Kind.FALSE_TRACK: f"id {end.track_id} matches no object",
    }[mistake.kind]


def format_table(reports: Mapping[str, Report], class_names: Mapping[int, str]) -> str:
    """Returns the table as plain text of at most 100 columns, followed by the rules that were applied.

    Args:
        reports: each result's report, by its name. If there are several, each has a row under every sequence.
        class_names: by class id.
    """
    groups = group_scores(reports, class_names)
    rows = [("Sequence", [column.title for column in COLUMNS])]
    for group in groups:
        if len(reports) > 1:
            rows.append((group.title, []))
        for name, scores in group.scores.items():
            title = f"  {name}" if len(reports) > 1 else group.title
            rows.append((title, [column.cell(scores) for column in COLUMNS]))

    columns = zip(*(cells for _, cells in rows if cells), strict=True)
    cell_widths = [_COLUMN_GAP + max(map(len, column)) for column in columns]
    longest_title = max(len(title) for title, cells in rows if cells)
    title_width = min(longest_title, max(_MAX_WIDTH - sum(cell_widths), _MIN_NAME_WIDTH))
    header, *body = (_format_row(title, cells, title_width, cell_widths) for title, cells in rows)
    divider = "-" * len(header)
    combined_rows = 1 if len(reports) == 1 else 1 + len(reports)
    rules = [f"Rule: {rule}" for rule in list_rules(reports)]
    return "\n".join([header, divider, *body[:-combined_rows], divider, *body[-combined_rows:], *rules])


def format_differences(differences: Sequence[Difference]) -> str:
    """Returns the first few differences as plain text, a line for each."""
    if not differences:
        return NO_DIFFERENCES
    heading = f"Moments where they differ: {len(differences)}"
    if len(differences) > _LISTED_DIFFERENCES:
        heading += f". These are the {_LISTED_DIFFERENCES} largest, and --report or --json has all."
    lines = [heading]
    for difference in differences[:_LISTED_DIFFERENCES]:
        mistake = difference.mistake
        moment = f"{difference.sequence}, frames {mistake.start.frame}-{mistake.end.frame}"
        lines.append(f"  {moment}: {mistake.kind} in {' and '.join(difference.mistakes)}: {describe_mistake(mistake)}")
    return "\n".join(lines)


def _format_row(title: str, cells: list[str], title_width: int, cell_widths: list[int]) -> str:
    """Returns a row, on several lines if its title is too long. A row with no cells is a heading."""
    if not cells:
        return textwrap.fill(title, _MAX_WIDTH)
    *first_lines, last_line = textwrap.wrap(title, title_width) or [""]
    values = "".join(map(str.rjust, cells, cell_widths, strict=True))
    return "\n".join([*first_lines, last_line.ljust(title_width) + values])
