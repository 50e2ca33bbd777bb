"""The report's timelines: a line for each object, and one for each id that covers several objects."""

import collections
from collections.abc import Iterable, Iterator, Mapping
from html import escape
from typing import NamedTuple

import numpy as np

from memot_jax.evaluation.table import describe_mistake
from memot_jax.evaluation.timelines import UNMATCHED, Kind, Mistake, Segment, Timeline
from memot_jax.visualize.report_mistakes import Cards, css_colour

_DIGIT_WIDTH = 1.2  # in percent of a timeline's width; a bar shows its number only if that fits
_AXIS_TICKS = 6


class _Axis(NamedTuple):
    """The frames that a sequence's timelines span."""

    frames: range
    stride: int  # how many frames each box stands for

    def percent(self, frame: int) -> float:
        """Returns where a frame starts, in percent of the width."""
        return 100 * (min(max(frame, self.frames.start), self.frames.stop) - self.frames.start) / len(self.frames)


def render_objects(timelines: Mapping[str, Timeline], cards: Cards, class_names: Mapping[int, str]) -> Iterator[str]:
    """Yields a line for each object in each result, coloured by the ids that it was given."""
    axis = _find_axis(timelines)
    segments = {name: timeline.labels.segments(axis.stride) for name, timeline in timelines.items()}
    marks = collections.defaultdict(list)
    for name, timeline in timelines.items():
        for mistake in timeline.switches + timeline.merges:
            marks[name, mistake.end.object_id].append(_mark(mistake, axis, cards.card_anchor(name, mistake)))
    labels = next(iter(timelines.values())).labels.table
    class_of_object = dict(zip(labels.ids.tolist(), labels.classes.tolist(), strict=True))
    has_several_classes = len(set(class_of_object.values())) > 1

    rows = []
    for object_id, class_id in class_of_object.items():
        noun = class_names.get(class_id, "object") if has_several_classes else "object"
        lines = {
            name: _bars(segments[name][object_id], axis, "id", "missed") + "".join(marks[name, object_id])
            for name in timelines
        }
        rows.append(_row(f"{noun} {object_id}", cards.object_anchor(object_id), lines))
    yield from _render_chart(rows, axis, is_comparison=len(timelines) > 1)


def render_merged_tracks(timelines: Mapping[str, Timeline], cards: Cards) -> Iterator[str]:
    """Yields a line for each id that has a merge, coloured by the objects that it follows."""
    axis = _find_axis(timelines)
    rows = []
    for name, timeline in timelines.items():
        segments = timeline.results.segments(axis.stride)
        marks = collections.defaultdict(list)
        for merge in timeline.merges:
            marks[merge.end.track_id].append(_mark(merge, axis, cards.card_anchor(name, merge)))
        for track_id in sorted(marks):
            line = _bars(segments[track_id], axis, "object", "no object") + "".join(marks[track_id])
            rows.append(_row(f"id {track_id}", cards.track_anchor(name, track_id), {name: line}))
    if rows:
        yield from _render_chart(rows, axis, is_comparison=len(timelines) > 1)


def _find_axis(timelines: Mapping[str, Timeline]) -> _Axis:
    """Returns the axis from the first label to the last."""
    timeline = next(iter(timelines.values()))
    frames = timeline.labelled_frames
    return _Axis(range(int(frames[0]), int(frames[-1]) + timeline.stride), timeline.stride)


def _render_chart(rows: Iterable[str], axis: _Axis, is_comparison: bool) -> Iterator[str]:
    """Yields the rows below a frame axis. The results' names are shown only in a comparison."""
    frames = axis.frames
    tick_frames = np.unique(np.linspace(frames[0], frames[-1], _AXIS_TICKS, endpoint=False).round().astype(int))
    ticks = "".join(f'<text x="{axis.percent(frame):.3f}%" y="12">|{frame}</text>' for frame in tick_frames)
    yield '<div class="chart comparison">' if is_comparison else '<div class="chart">'
    yield f'<div class="line axis"><span>frame</span><i></i><svg>{ticks}</svg></div>\n'
    yield from rows
    yield "</div>"


def _row(title: str, anchor: str, lines: Mapping[str, str]) -> str:
    """Returns a titled row, given the shapes of each result's line."""
    drawn = "".join(f"<i>{escape(name)}</i><svg>{shapes}</svg>" for name, shapes in lines.items())
    return f'<div class="line" id="{anchor}"><span>{escape(title)}</span>{drawn}</div>\n'


def _bars(segments: Iterable[Segment], axis: _Axis, noun: str, unmatched_words: str) -> str:
    """Returns a bar for each segment. Its tooltip starts with `noun` and its id, or else with `unmatched_words`."""
    bars = []
    for first_frame, last_frame, matched_id in segments:
        left = axis.percent(first_frame)
        width = axis.percent(last_frame + axis.stride) - left
        position = f'x="{left:.3f}%" width="{width:.3f}%"'
        span = f"frames {first_frame} to {last_frame}"
        if matched_id == UNMATCHED:
            bars.append(
                f'<rect class="missed" {position} y="5" height="6"><title>{unmatched_words}, {span}</title></rect>'
            )
            continue
        tooltip = f"<title>{noun} {matched_id}, {span}</title>"
        bars.append(f'<rect {position} height="16" fill="{css_colour(matched_id)}">{tooltip}</rect>')
        if width > _DIGIT_WIDTH * (len(str(matched_id)) + 1):
            bars.append(f'<text x="{left:.3f}%" dx="7" y="12">{matched_id}</text>')
    return "".join(bars)


def _mark(mistake: Mistake, axis: _Axis, anchor: str) -> str:
    """Returns a tick for a switch or a dot for a merge, which links to its card."""
    x = f"{axis.percent(mistake.end.frame):.3f}%"
    shape = f'<line x1="{x}" x2="{x}" y1="-1" y2="17"/>'
    if mistake.kind is Kind.MERGE:
        shape = f'<circle cx="{x}" cy="4" r="4.5"/>'
    return f'<a href="#{anchor}"><title>frame {mistake.end.frame}: {describe_mistake(mistake)}</title>{shape}</a>'
