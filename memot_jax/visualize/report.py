"""Rendering an evaluation as one HTML page, which needs no network and runs no script."""

import base64
import collections
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from pathlib import Path

import numpy as np
from PIL import Image

from memot_jax.core.errors import InputError
from memot_jax.core.threads import read_ahead
from memot_jax.core.types import Frame
from memot_jax.evaluation.scoring import Report
from memot_jax.evaluation.table import COLUMNS, HEADER, class_title, score_rows
from memot_jax.evaluation.timelines import MISSED, Observation, Segment, Switch, Timeline
from memot_jax.io.source import Source
from memot_jax.visualize.crops import crop_with_context
from memot_jax.visualize.overlay import colour

_DIGIT_WIDTH = 1.2  # in percent of a timeline's width; a bar shows its track id only if that fits
_AXIS_TICKS = 6

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>{style}</style>
<h1>{title}</h1>
"""
_TIMELINES_INTRODUCTION = """<h2>Identities</h2>
<p>Each line is a true object. It has the colour and number of the id that it was given, and is grey where it was
missed. A tick is a switch: click it to see that one.</p>
"""


def render(report: Report, title: str, sources: Mapping[str, Source], class_names: Sequence[str] = ()) -> Iterator[str]:
    """Yields the page's HTML in pieces.

    Args:
        report: the result of `evaluate(..., with_timelines=True)`.
        title: the page's title.
        sources: the images of each sequence, by name. The switches of a sequence that is left out get no crops.
        class_names: the labels' class names, starting with that of class 1.
    """
    yield _HEAD.format(title=escape(title), style=Path(__file__).with_suffix(".css").read_text())
    yield from _render_scores(report, class_names)
    yield _TIMELINES_INTRODUCTION
    for index, timeline in enumerate(report.timelines):
        name = timeline.sequence
        if timeline.class_id is not None:
            name += f", {class_title(timeline.class_id, class_names)}"
        totals = f"objects: {len(timeline.segments)}, switches: {len(timeline.switches)}"
        anchor = f"s{index}"
        yield "<details open>" if index == 0 else "<details>"
        yield f"<summary>{escape(name)} <span>{totals}</span></summary>\n"
        yield from _render_timeline(timeline, anchor)
        yield from _render_switches(timeline.switches, anchor, sources.get(timeline.sequence))
        yield "</details>\n"
    yield "</html>\n"


def _render_scores(report: Report, class_names: Sequence[str]) -> Iterator[str]:
    """Yields the table of scores, the rules that were applied, and the meaning of each column."""
    titles = "".join(f"<th>{title}" for title in HEADER.cells)
    yield f'<div class="scores"><table><thead><tr><th>{HEADER.name}{titles}<tbody>\n'
    for row in score_rows(report, class_names):
        cells = "".join(f"<td>{cell}" for cell in row.cells)
        yield f"<tr><th>{escape(row.name)}{cells}\n"
    yield "</table></div>\n"
    for rule in report.rules:
        yield f"<p>Rule: {escape(rule)}.</p>"
    meanings = "".join(f"<dt>{column.title}<dd>{escape(column.meaning)}" for column in COLUMNS)
    yield f"<dl>{meanings}</dl>\n"


def _render_timeline(timeline: Timeline, anchor: str) -> Iterator[str]:
    """Yields a frame axis and a line for each object. The ids of the elements start with `anchor`."""
    frames = timeline.frames
    tick_frames = np.unique(np.linspace(frames[0], frames[-1], _AXIS_TICKS, endpoint=False).round().astype(int))
    axis = "".join(f'<text x="{_x_percent(frame, frames):.3f}%" y="12">|{frame}</text>' for frame in tick_frames)
    yield f'<div><div class="line axis"><span>frame</span><svg>{axis}</svg></div>\n'

    switch_marks = collections.defaultdict(list)
    for index, switch in enumerate(timeline.switches):
        switch_marks[switch.object_id].append(_switch_mark(switch, frames, link=f"#{anchor}-{index}"))
    for object_id, segments in timeline.segments.items():
        bars = [_segment_bar(segment, frames) for segment in segments]
        shapes = "".join(bars + switch_marks[object_id])
        yield f'<div class="line" id="{anchor}-object{object_id}"><span>{object_id}</span><svg>{shapes}</svg></div>\n'
    yield "</div>"


def _render_switches(switches: list[Switch], anchor: str, source: Source | None) -> Iterator[str]:
    """Yields a card for each switch, which shows the object before and after it."""
    crops = _read_crops(source, switches) if source and switches else {}
    yield '<ul class="switches">'
    for index, (object_id, before, after) in enumerate(switches):
        link = f'<a href="#{anchor}-object{object_id}">Object {object_id}</a>'
        figure_before = _observation_figure(before, crops.get((object_id, before.frame)))
        figure_after = _observation_figure(after, crops.get((object_id, after.frame)))
        yield f'<li class="switch" id="{anchor}-{index}">{link}<div>{figure_before}{figure_after}</div>\n'
    yield "</ul>"


def _segment_bar(segment: Segment, frames: range) -> str:
    left = _x_percent(segment.first_frame, frames)
    width = _x_percent(segment.last_frame + 1, frames) - left
    position = f'x="{left:.3f}%" width="{width:.3f}%"'
    span = f"frames {segment.first_frame} to {segment.last_frame}"
    track_id = segment.track_id
    if track_id == MISSED:
        return f'<rect class="missed" {position} y="5" height="6"><title>missed, {span}</title></rect>'
    bar = f'<rect {position} height="16" fill="{_css_colour(track_id)}"><title>id {track_id}, {span}</title></rect>'
    if width > _DIGIT_WIDTH * (len(str(track_id)) + 0.5):
        bar += f'<text x="{left:.3f}%" dx="4" y="12">{track_id}</text>'
    return bar


def _switch_mark(switch: Switch, frames: range, link: str) -> str:
    x = f"{_x_percent(switch.after.frame, frames):.3f}%"
    tooltip = f"frame {switch.after.frame}: id {switch.before.track_id} to {switch.after.track_id}"
    return f'<a href="{link}"><title>{tooltip}</title><line x1="{x}" x2="{x}" y1="-1" y2="17"/></a>'


def _observation_figure(observation: Observation, jpeg: bytes | None) -> str:
    image = ""
    if jpeg:
        image = f'<img alt="frame {observation.frame}" src="data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}">'
    label = f'<mark style="background:{_css_colour(observation.track_id)}">id {observation.track_id}</mark>'
    return f"<figure>{image}<figcaption>{label} frame {observation.frame}</figcaption></figure>"


def _read_crops(source: Source, switches: list[Switch]) -> dict[tuple[int, int], bytes]:
    """Returns a JPEG of both observations of each switch, by (object id, frame). Each frame is read once."""
    by_frame: dict[int, dict[int, Observation]] = collections.defaultdict(dict)
    for switch in switches:
        for observation in switch.before, switch.after:
            by_frame[observation.frame][switch.object_id] = observation

    def to_pillow(frame: Frame) -> Image.Image:
        return Image.fromarray(np.asarray(frame.image))

    crops = {}
    for frame, image in read_ahead((frame, to_pillow(frame)) for frame in source.frames_at(by_frame)):
        for object_id, observation in by_frame[frame.number].items():
            crops[object_id, frame.number] = crop_with_context(image, observation.box, colour(observation.track_id))
    if missing := by_frame.keys() - {number for _, number in crops}:
        raise InputError(f"{source.path} has no frame {min(missing)}, which the labels have")
    return crops


def _x_percent(frame: int, frames: range) -> float:
    """Returns where a frame starts, in percent of the timeline's width."""
    return 100 * (frame - frames.start) / len(frames)


def _css_colour(track_id: int) -> str:
    return "#" + bytes(colour(track_id)).hex()
