"""Filling a track's short gaps by linear interpolation. It looks ahead, so it is not online."""

import collections
from collections.abc import Generator, Iterable
from typing import NamedTuple

import numpy as np

from memot_jax.core.errors import InputError
from memot_jax.core.limits import MAX_GAP_SECONDS
from memot_jax.core.types import NO_ROW, Frame, Tracks

_TIME_TOLERANCE = 1e-6  # seconds, for rounding in the frames' times
_NO_ID = 0  # ids count from 1


class _BufferedFrame(NamedTuple):
    """A frame that may still gain interpolated boxes."""

    frame: Frame
    tracks: Tracks
    interpolated: list[Tracks]

    def finish(self) -> tuple[Frame, Tracks]:
        tracks = Tracks.concatenate([self.tracks, *self.interpolated])
        return self.frame, tracks[tracks.ids.argsort()]


def check_gap(seconds: float) -> None:
    """Raises `InputError` unless gaps of this length can be filled."""
    if not 0 <= seconds <= MAX_GAP_SECONDS:
        raise InputError(f"interpolation fills gaps of 0 to {MAX_GAP_SECONDS:g} seconds, not {seconds:g}")


def interpolate_gaps(frames: Iterable[tuple[Frame, Tracks]], seconds: float) -> Generator[tuple[Frame, Tracks]]:
    """Yields the same frames, delayed by `seconds`, with every gap of up to that length in a track filled."""
    buffer: collections.deque[_BufferedFrame] = collections.deque()
    try:
        for frame, tracks in frames:
            while buffer and frame.time - buffer[0].frame.time > seconds + _TIME_TOLERANCE:
                yield buffer.popleft().finish()
            _fill_gaps_before(frame, tracks, list(buffer))
            buffer.append(_BufferedFrame(frame, tracks, []))
    except InputError, KeyboardInterrupt:
        yield from (buffered.finish() for buffered in buffer)  # so that the tracks so far are not lost
        raise
    yield from (buffered.finish() for buffered in buffer)


def _fill_gaps_before(frame: Frame, tracks: Tracks, earlier: list[_BufferedFrame]) -> None:
    """Finds each track's latest box in the earlier frames, and interpolates over the frames since."""
    unmatched = np.ones(len(tracks), bool)
    for index, start in reversed(list(enumerate(earlier))):
        if not unmatched.any():
            return
        unmatched_ids = np.where(unmatched, tracks.ids, _NO_ID)
        common_ids, rows, start_rows = np.intersect1d(unmatched_ids, start.tracks.ids, return_indices=True)
        unmatched[rows] = False
        if not len(common_ids):
            continue
        before = start.tracks[start_rows]
        after = tracks[rows]
        for between in earlier[index + 1 :]:
            fraction = (between.frame.time - start.frame.time) / (frame.time - start.frame.time)
            filled = Tracks(
                ids=before.ids,
                boxes=before.boxes + fraction * (after.boxes - before.boxes),
                scores=np.minimum(before.scores, after.scores),
                classes=before.classes,
                rows=np.full(len(before), NO_ROW, before.rows.dtype),
                interpolated=np.ones(len(before), bool),
            )
            between.interpolated.append(filled)
