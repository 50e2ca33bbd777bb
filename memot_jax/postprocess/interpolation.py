"""Filling a track's short gaps by interpolation. It looks ahead, so it is not online."""

import collections
from collections.abc import Generator, Iterable
from typing import NamedTuple

import numpy as np

from memot_jax.core.errors import InputError
from memot_jax.core.limits import MAX_GAP_SECONDS
from memot_jax.core.types import Frame, Tracks

_ROUNDING = 1e-6  # seconds


class _Waiting(NamedTuple):
    frame: Frame
    tracks: Tracks
    added: list[Tracks]

    def merged(self) -> tuple[Frame, Tracks]:
        parts = zip(*(vars(tracks).values() for tracks in (self.tracks, *self.added)), strict=True)
        columns = [np.concatenate(part, dtype=part[0].dtype) for part in parts]
        order = columns[0].argsort()
        return self.frame, Tracks(*(column[order] for column in columns))


def check_gap(seconds: float) -> None:
    """Refuse a length that cannot be filled."""
    if not 0 <= seconds <= MAX_GAP_SECONDS:
        raise InputError(f"interpolation fills gaps of 0 to {MAX_GAP_SECONDS:g} seconds, not {seconds:g}")


def interpolated(frames: Iterable[tuple[Frame, Tracks]], seconds: float) -> Generator[tuple[Frame, Tracks]]:
    """The same frames, `seconds` later. Between two boxes of an id that are no further apart, it moves evenly."""
    waiting: collections.deque[_Waiting] = collections.deque()
    try:
        for frame, tracks in frames:
            while waiting and frame.time - waiting[0].frame.time > seconds + _ROUNDING:
                yield waiting.popleft().merged()
            _fill(list(waiting), frame, tracks)
            waiting.append(_Waiting(frame, tracks, []))
    except InputError, KeyboardInterrupt:
        yield from (each.merged() for each in waiting)
        raise
    yield from (each.merged() for each in waiting)


def _fill(earlier: list[_Waiting], frame: Frame, tracks: Tracks) -> None:
    sought = np.ones(len(tracks), bool)
    for place in reversed(range(len(earlier))):
        if not sought.any():
            return
        start, before, _ = earlier[place]
        _, new, old = np.intersect1d(np.where(sought, tracks.ids, 0), before.ids, return_indices=True)
        sought[new] = False
        for between in earlier[place + 1 :] if len(new) else ():
            share = (between.frame.time - start.time) / (frame.time - start.time)
            boxes = before.boxes[old] + share * (tracks.boxes[new] - before.boxes[old])
            scores = np.minimum(before.scores[old], tracks.scores[new])
            between.added.append(Tracks(before.ids[old], boxes, scores, before.classes[old], np.full(len(new), -1)))
