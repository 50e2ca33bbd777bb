"""An evaluation as one HTML page, which needs no network and runs no script."""

import base64
import collections
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from pathlib import Path

import numpy as np
from PIL import Image

from memot_jax.core.errors import InputError
from memot_jax.core.threads import prefetch
from memot_jax.evaluation.scoring import Part, Report
from memot_jax.evaluation.table import COLUMNS, class_title, rows_of
from memot_jax.evaluation.timelines import MISSED, Sighting, Stretch, Switch, follow
from memot_jax.io.sources import Source
from memot_jax.visualize.crops import in_context
from memot_jax.visualize.overlay import colour

_DIGIT = 1.2  # percent of a timeline's width that a stretch needs for each digit of its id


def render(report: Report, title: str, footage: Mapping[str, Source], class_names: Sequence[str] = ()) -> Iterator[str]:
    """The page, in pieces. `footage` has the frames of those sequences that have any."""
    (_, header), *rows = rows_of(report, class_names)
    yield f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{escape(title)}</title>
<style>{Path(__file__).with_suffix(".css").read_text()}</style>
<h1>{escape(title)}</h1>
<div class="scores"><table><thead><tr><th>Sequence{"".join(f"<th>{name}" for name in header)}<tbody>
"""
    yield from (f"<tr><th>{escape(name)}{''.join(f'<td>{cell}' for cell in cells)}\n" for name, cells in rows)
    yield "</table></div>\n" + "".join(f"<p>Rule: {escape(rule)}.</p>" for rule in report.rules)
    yield "<dl>" + "".join(f"<dt>{name}<dd>{escape(meaning)}" for name, (_, meaning) in COLUMNS.items()) + "</dl>\n"
    yield """<h2>Identities</h2>
<p>Each line is a true object. It has the colour and number of the id that it was given, and is grey where it was
missed. A tick is a switch: click it to see that one.</p>
"""
    parts = [part for part in report.parts if len(part.overlaps.labels)]
    for number, part in enumerate(parts):
        name = part.sequence + ("" if part.kind is None else f", {class_title(part.kind, class_names)}")
        yield from _section(part, name, f"s{number}", footage.get(part.sequence), opened=number == 0)
    yield "</html>\n"


def _section(part: Part, name: str, key: str, source: Source | None, opened: bool) -> Iterator[str]:
    lines, switches = follow(part.overlaps)
    first, last = part.overlaps.labels.frames[[0, -1]].tolist()

    def across(frame: float) -> float:
        return 100 * (frame - first) / (last + 1 - first)

    ticks = collections.defaultdict(list)
    for number, switch in enumerate(switches):
        x, says = f"{across(switch.after.frame):.3f}%", f"{switch.before.given} to {switch.after.given}"
        ticks[switch.identity].append(
            f'<a href="#{key}-{number}"><title>frame {switch.after.frame}: id {says}</title>'
            f'<line x1="{x}" x2="{x}" y1="-1" y2="17"/></a>'
        )
    counts = f"objects: {len(lines)}, switches: {len(switches)}"
    yield f"<details{' open' * opened}><summary>{escape(name)} <span>{counts}</span></summary>\n"
    marks = np.unique(np.linspace(first, last, 7)[:-1].round().astype(int))
    axis = "".join(f'<text x="{across(frame):.3f}%" y="12">|{frame}</text>' for frame in marks)
    yield f'<div><div class="line axis"><span>frame</span><svg>{axis}</svg></div>\n'
    for identity, stretches in lines.items():
        bars = "".join(_bar(stretch, across(stretch.first), across(stretch.last + 1)) for stretch in stretches)
        bars += "".join(ticks[identity])
        yield f'<div class="line" id="{key}-object{identity}"><span>{identity}</span><svg>{bars}</svg></div>\n'
    crops = _crops(source, switches) if source and switches else {}
    yield '</div><ul class="switches">'
    for number, switch in enumerate(switches):
        sides = "".join(
            _figure(side, crops.get((switch.identity, side.frame))) for side in (switch.before, switch.after)
        )
        link = f'<a href="#{key}-object{switch.identity}">Object {switch.identity}</a>'
        yield f'<li class="switch" id="{key}-{number}">{link}<div>{sides}</div>\n'
    yield "</ul></details>\n"


def _bar(stretch: Stretch, left: float, right: float) -> str:
    place, frames = f'x="{left:.3f}%" width="{right - left:.3f}%"', f"frames {stretch.first} to {stretch.last}"
    if stretch.given == MISSED:
        return f'<rect class="missed" {place} y="5" height="6"><title>missed, {frames}</title></rect>'
    bar = f'<rect {place} height="16" fill="{_css(stretch.given)}"><title>id {stretch.given}, {frames}</title></rect>'
    fits = right - left > _DIGIT * (len(str(stretch.given)) + 0.5)
    return bar + f'<text x="{left:.3f}%" dx="4" y="12">{stretch.given}</text>' * fits


def _figure(sighting: Sighting, crop: bytes | None) -> str:
    picture = (
        f'<img alt="frame {sighting.frame}" src="data:image/jpeg;base64,{base64.b64encode(crop).decode()}">'
        if crop
        else ""
    )
    given = f'<mark style="background:{_css(sighting.given)}">id {sighting.given}</mark>'
    return f"<figure>{picture}<figcaption>{given} frame {sighting.frame}</figcaption></figure>"


def _crops(source: Source, switches: list[Switch]) -> dict[tuple[int, int], bytes]:
    """By identity and frame. Each frame is read once."""
    wanted: dict[int, dict[int, Sighting]] = collections.defaultdict(dict)
    for switch in switches:
        for side in switch.before, switch.after:
            wanted[side.frame][switch.identity] = side
    crops = {}
    for frame, picture in prefetch(source.frames_at(wanted), lambda frame: Image.fromarray(np.asarray(frame.image)), 1):
        for identity, side in wanted[frame.number].items():
            crops[identity, frame.number] = in_context(picture, side.box, colour(side.given))
    if missing := wanted.keys() - {frame for _, frame in crops}:
        raise InputError(f"{source.path} has no frame {min(missing)}, which the labels have")
    return crops


def _css(identity: int) -> str:
    return "#" + bytes(colour(identity)).hex()
