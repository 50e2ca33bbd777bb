"""Counting a whole table of tracks at once."""

from collections.abc import Iterator

import numpy as np

from memot_jax.core.defaults import DEFAULT_FPS
from memot_jax.counting.events import Event, in_order
from memot_jax.counting.options import CountingOptions
from memot_jax.counting.positions import Observation, Positions
from memot_jax.counting.track_state import TrackState, is_gap
from memot_jax.io.tables import Table

_CHUNK_ROWS = 8192  # few enough that the arrays of a chunk stay in the processor's cache


def counted_rows(table: Table) -> np.ndarray:
    """Returns a mask [K] of the rows that count: not lost tracks' predictions, nor labels with a mark of 0."""
    is_marked = table.scores != 0
    scores_are_marks = is_marked.any() and (table.scores[is_marked] == 1).all()
    return ~table.lost & is_marked if scores_are_marks else ~table.lost


def rows_by_track(table: Table) -> np.ndarray:
    """Returns the indices of the rows that count, sorted by track and then by frame."""
    rows = np.flatnonzero(counted_rows(table))
    return rows[np.argsort(table.ids[rows], kind="stable")]


def row_times(table: Table, fps: float | None) -> np.ndarray | None:
    """Returns [K] seconds since the first frame, from `fps` or else from the table, or None if neither tells."""
    return (table.frames - 1) / fps if fps else table.times


def find_events(table: Table, options: CountingOptions, fps: float | None = None) -> list[Event]:
    """Returns the events that `ObjectCounter` gives for the same tracks, in order of frame.

    Args:
        table: tracks or labels.
        options: the lines, zones and settings.
        fps: a frame rate that replaces the table's times. With neither, the events have no times, and gaps are
            measured at the default rate.
    """
    known_times = row_times(table, fps)
    times = (table.frames - 1) / DEFAULT_FPS if known_times is None else known_times
    rows = rows_by_track(table)
    events: list[Event] = []
    track = None
    current_id = None
    for start in range(0, len(rows), _CHUNK_ROWS):
        for track_id, first, last, length in _runs(table, times, rows[start : start + _CHUNK_ROWS], options):
            if track and track_id == current_id:
                track.update(first)
            else:
                if track:
                    track.end()
                track = TrackState(track_id, first, options, 1 / (fps or DEFAULT_FPS), events)
                current_id = track_id
            if length > 1:
                track.stay(last, length - 1)
    if track:
        track.end()
    if known_times is None:
        return in_order(event._replace(time=None, dwell_seconds=None) for event in events)
    return in_order(events)


def _runs(
    table: Table, times: np.ndarray, rows: np.ndarray, options: CountingOptions
) -> Iterator[tuple[int, Observation, Observation, int]]:
    """Splits some rows, which are sorted by track, into runs over which a track keeps its class and its bands.

    Returns each run's track id, its first box, its last box and its length.
    """
    ids = table.ids[rows]
    frames = table.frames[rows]
    classes = table.classes[rows]
    times = times[rows]
    positions = Positions.of(table.boxes[rows], options)
    differs = (np.diff(ids) != 0) | (np.diff(classes) != 0) | np.diff(positions.bands, axis=0).any(axis=1)
    follows_gap = is_gap(np.diff(frames), np.diff(times), options)
    starts = np.flatnonzero(np.concatenate([[True], differs | follows_gap]))
    stops = np.append(starts[1:], len(rows))

    def observations(at: np.ndarray) -> Iterator[Observation]:
        return positions.observations(at, frames[at].tolist(), times[at].tolist(), classes[at].tolist())

    return zip(
        ids[starts].tolist(), observations(starts), observations(stops - 1), (stops - starts).tolist(), strict=True
    )
