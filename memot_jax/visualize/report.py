"""Rendering an evaluation as one HTML page, which needs no network and runs no script."""

import collections
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from pathlib import Path

from memot_jax.core.files import atomic_write
from memot_jax.evaluation.differences import Difference, timelines_by_sequence
from memot_jax.evaluation.scoring import Report
from memot_jax.evaluation.table import COLUMNS, Group, group_scores, list_rules
from memot_jax.evaluation.timelines import Timeline
from memot_jax.io.source import Source
from memot_jax.visualize.report_mistakes import Cards, render_differences
from memot_jax.visualize.report_timelines import render_merged_tracks, render_objects

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>{style}</style>
<h1>{title}</h1>
"""
_DIFFERENCES = """<h3 id="{anchor}-differences">Where they differ</h3>
<p>These are the mistakes that only some results make. Those that affect the most boxes come first. A switch or
merge affects the boxes on its shorter side.</p>
"""
_SWITCHES = """<h3 id="{anchor}-switches">Switches: one object under several ids</h3>
<p>Each line is a true object. It has the colour and number of the id that it was given, and is grey where it was
missed. A tick is a switch, and a red dot is a merge. Click either to see it.</p>
"""
_MERGES = """<h3 id="{anchor}-merges">Merges: one id over several objects</h3>
<p>Each line is an id that passes from one object to another, so that a count of ids takes them for one. It has the
colour and number of the object that it follows, and is grey where it matches none.</p>
"""


def write_report(
    path: Path,
    reports: Mapping[str, Report],
    differences: Sequence[Difference],
    sources: Mapping[str, Source],
    class_names: Mapping[int, str],
) -> None:
    """Writes the page, whole or not at all.

    Args:
        path: the file to write.
        reports: what `evaluate(..., with_timelines=True)` returned for each result, by its name.
        differences: where the results differ.
        sources: the images of each sequence, by name. The mistakes of a sequence that is left out get no crops.
        class_names: by class id.
    """
    with atomic_write(path) as partial, partial.open("w", encoding="utf-8", errors="replace") as page:
        page.writelines(_render_page(reports, differences, sources, class_names))


def _render_page(
    reports: Mapping[str, Report],
    differences: Sequence[Difference],
    sources: Mapping[str, Source],
    class_names: Mapping[int, str],
) -> Iterator[str]:
    title = f"Tracking report: {', '.join(reports)}"
    yield _HEAD.format(title=escape(title), style=Path(__file__).with_suffix(".css").read_text())
    yield from _render_scores(reports, class_names)
    yield "<h2>What went wrong</h2>\n"
    differences_by_sequence = collections.defaultdict(list)
    for difference in differences:
        differences_by_sequence[difference.sequence].append(difference)
    for index, timelines in enumerate(timelines_by_sequence(reports)):
        name = next(iter(timelines.values())).sequence
        yield "<details open>" if index == 0 else "<details>"
        yield from _render_sequence(
            timelines, differences_by_sequence[name], f"s{index}", sources.get(name), class_names
        )
        yield "</details>\n"
    yield "</html>\n"


def _render_scores(reports: Mapping[str, Report], class_names: Mapping[int, str]) -> Iterator[str]:
    """Yields the table of scores, the rules that were applied, and the meaning of each column."""
    is_comparison = len(reports) > 1
    titles = "".join(f"<th>{column.title}" for column in COLUMNS)
    result_title = '<th class="name">Result' if is_comparison else ""
    yield f'<div class="scores"><table><thead><tr><th class="name">Sequence{result_title}{titles}\n'
    for group in group_scores(reports, class_names):
        yield from _render_group(group, is_comparison)
    yield "</table></div>\n"
    if is_comparison:
        yield "<p>Where the results differ, the best value is highlighted.</p>"
    for rule in list_rules(reports):
        yield f"<p>Rule: {escape(rule)}.</p>"
    meanings = "".join(f"<dt>{column.title}<dd>{escape(column.meaning)}" for column in COLUMNS)
    yield f"<dl>{meanings}</dl>\n"


def _render_group(group: Group, is_comparison: bool) -> Iterator[str]:
    """Yields a row for each result."""
    yield "<tbody>"
    for index, (name, scores) in enumerate(group.scores.items()):
        yield "<tr>"
        if index == 0:
            yield f'<th class="name" rowspan="{len(group.scores)}">{escape(group.title)}'
        if is_comparison:
            yield f'<th class="name">{escape(name)}'
        for column in COLUMNS:
            values = {float(column.cell(other)) for other in group.scores.values()}
            best = min(values) if column.lower_is_better else max(values)
            is_best = len(values) > 1 and float(column.cell(scores)) == best
            yield ('<td class="best">' if is_best else "<td>") + column.cell(scores)
        yield "\n"


def _render_sequence(
    timelines: Mapping[str, Timeline],
    differences: Sequence[Difference],
    anchor: str,
    source: Source | None,
    class_names: Mapping[int, str],
) -> Iterator[str]:
    """Yields the section of one sequence. The ids of its elements start with `anchor`."""
    switches = {name: timeline.switches for name, timeline in timelines.items()}
    merges = {name: timeline.merges for name, timeline in timelines.items()}
    totals = {
        "switches": " / ".join(str(len(mistakes)) for mistakes in switches.values()),
        "merges": " / ".join(str(len(mistakes)) for mistakes in merges.values()),
    }
    if len(timelines) > 1:
        totals = {"differences": str(len(differences))} | totals
    summary = ", ".join(f"{part}: {total}" for part, total in totals.items())
    links = " ".join(f'<a href="#{anchor}-{part}">{part.capitalize()}</a>' for part in totals)
    yield f"<summary>{escape(next(iter(timelines.values())).sequence)} <span>{summary}</span></summary>\n"
    yield f"<nav>{links}</nav>\n"

    cards = Cards(timelines, differences, anchor, source)
    if len(timelines) > 1:
        yield _DIFFERENCES.format(anchor=anchor)
        yield from render_differences(differences, list(timelines), cards)
    yield _SWITCHES.format(anchor=anchor)
    yield from render_objects(timelines, cards, class_names)
    yield from cards.render(switches)
    yield _MERGES.format(anchor=anchor)
    yield from render_merged_tracks(timelines, cards)
    yield from cards.render(merges)
