"""Which id each true object was given, frame by frame. These are CLEAR's matches, so the switches are its IDSW."""

from typing import NamedTuple

import numpy as np

from memot_jax.evaluation import clear
from memot_jax.evaluation.overlaps import Overlaps

MISSED = -1


class Stretch(NamedTuple):
    """Frames in a row in which an object is labelled, and has one id or is MISSED."""

    first: int
    last: int
    given: int


class Sighting(NamedTuple):
    """An object's box in a frame, and the id that it had there."""

    frame: int
    box: np.ndarray
    given: int


class Switch(NamedTuple):
    """An object's last sighting under one id, and its first under another."""

    identity: int
    before: Sighting
    after: Sighting


def follow(overlaps: Overlaps) -> tuple[dict[int, list[Stretch]], list[Switch]]:
    """Each true identity's stretches; and the switches, in the order that they happen."""
    matched, given = np.concatenate(clear.match(overlaps)), np.full(len(overlaps.labels), MISSED)
    given[overlaps.label_row[matched]] = overlaps.results.ids[overlaps.result_row[matched]]
    order = np.argsort(overlaps.labels.ids, kind="stable")
    labels, given = overlaps.labels[order], given[order]
    if not len(labels):
        return {}, []

    spacing = np.gcd.reduce(np.diff(np.unique(labels.frames)), initial=0)  # labels may be on every fifth frame
    ends = np.flatnonzero((np.diff(labels.ids) != 0) | (np.diff(given) != 0) | (np.diff(labels.frames) > spacing))
    lines: dict[int, list[Stretch]] = {}
    for first, last in zip([0, *ends + 1], [*ends, len(labels) - 1], strict=True):
        stretch = Stretch(int(labels.frames[first]), int(labels.frames[last]), int(given[first]))
        lines.setdefault(int(labels.ids[first]), []).append(stretch)

    def sighting(row: int) -> Sighting:
        return Sighting(int(labels.frames[row]), labels.boxes[row], int(given[row]))

    hits = np.flatnonzero(given != MISSED)
    changes = np.flatnonzero((np.diff(labels.ids[hits]) == 0) & (np.diff(given[hits]) != 0))
    switches = [Switch(int(labels.ids[hits[i]]), sighting(hits[i]), sighting(hits[i + 1])) for i in changes]
    return lines, sorted(switches, key=lambda switch: switch.after.frame)
