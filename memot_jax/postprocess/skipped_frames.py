"""Tracks for the frames that the detector skipped: interpolated in a file, and extrapolated in a live source."""

import dataclasses
from collections.abc import Generator, Iterable
from typing import NamedTuple

import numpy as np

from memot_jax.core.errors import InputError
from memot_jax.core.geometry import to_corners
from memot_jax.core.types import NO_ROW, Frame, Tracks

type TrackedFrame = tuple[Frame, Tracks]

_MAX_EXTRAPOLATION_SECONDS = 1.0  # after this, a box stays where it is
_MAX_AGE_SECONDS = 5.0  # older tracks are not shown, as after a stream has stalled


class Keyframe(NamedTuple):
    """A frame that the detector ran on."""

    frame: Frame
    tracks: Tracks
    skipped: list[Frame]  # the frames between the keyframe before and this one
    were_tentative: Tracks  # the tracks that got their ids in this frame, as they were in the keyframe before

    @classmethod
    def empty(cls, frame: Frame) -> Keyframe:
        """Returns a keyframe that has no tracks, and directly follows the one before."""
        return cls(frame, Tracks.empty(), [], Tracks.empty())


def fill_skipped_frames(keyframes: Iterable[Keyframe]) -> Generator[TrackedFrame]:
    """Yields every frame, with tracks that are interpolated between the keyframes on either side of it.

    Keyframes are far apart, so a missed detection or the wait for a track's confirmation would leave a long gap.
    So each keyframe is held back until the next has come, which makes up for both.
    """
    done: TrackedFrame | None = None
    held: Keyframe | None = None
    try:
        for keyframe in keyframes:
            if held:
                held = _with_hindsight(done, held, keyframe)
                yield from _frames_up_to(done, held)
                done = held.frame, held.tracks
            held = keyframe
    except InputError, KeyboardInterrupt:
        if held:  # so that the tracks so far are not lost
            yield from _frames_up_to(done, held)
        raise
    if held:
        yield from _frames_up_to(done, held)


def extrapolate(previous: TrackedFrame | None, latest: TrackedFrame, frame: Frame) -> Tracks:
    """Returns the tracks of the latest tracked frame, moved on to `frame` at their speed since the previous one."""
    latest_frame, tracks = latest
    if frame is latest_frame:
        return tracks
    if frame.time - latest_frame.time > _MAX_AGE_SECONDS:
        return Tracks.empty()
    time = min(frame.time, latest_frame.time + _MAX_EXTRAPOLATION_SECONDS)
    moved = _along_line(latest, previous or latest, frame, time)
    # A change in size is mostly noise, and would turn a box inside out if it went on.
    centres = (moved.boxes[:, :2] + moved.boxes[:, 2:]) / 2
    boxes = _boxes_in(frame, latest)
    sizes = boxes[:, 2:] - boxes[:, :2]
    moved_boxes = to_corners(np.concatenate([centres, sizes], axis=1))
    return dataclasses.replace(moved, boxes=moved_boxes, extrapolated_from=boxes)


def _with_hindsight(before: TrackedFrame | None, keyframe: Keyframe, after: Keyframe) -> Keyframe:
    """Adds to a keyframe the tracks that the next one confirms, and interpolates those that it alone has missed."""
    tracks = _merged(after.were_tentative, keyframe.tracks)
    if before:
        before_frame, before_tracks = before
        was_detected = np.isin(after.tracks.ids, before_tracks.ids[~before_tracks.lost])
        found_again = after.frame, after.tracks[was_detected & ~after.tracks.lost]
        bridged = _along_line(found_again, (before_frame, before_tracks), keyframe.frame, keyframe.frame.time)
        bridged = dataclasses.replace(bridged, lost=bridged.predicted)
        tracks = _merged(tracks[~tracks.lost], _merged(bridged, tracks))
    return keyframe._replace(tracks=tracks)


def _frames_up_to(before: TrackedFrame | None, keyframe: Keyframe) -> Generator[TrackedFrame]:
    """Yields a keyframe after the frames that were skipped before it."""
    after = keyframe.frame, keyframe.tracks
    for frame in keyframe.skipped:
        assert before  # the first frame is a keyframe
        # A track that starts is taken back over the whole gap, and one that ends is kept for half of it.
        tracks = _along_line(after, before, frame, frame.time)
        if frame.time - before[0].time <= keyframe.frame.time - frame.time:
            tracks = _merged(_along_line(before, after, frame, frame.time), tracks)
        yield frame, tracks
    yield after


def _merged(preferred: Tracks, others: Tracks) -> Tracks:
    """Returns both sets of tracks, sorted by id. Of two with one id, the preferred is kept."""
    tracks = Tracks.concatenate([preferred, others])
    _, first_rows = np.unique(tracks.ids, return_index=True)
    return tracks[first_rows]


def _along_line(anchor: TrackedFrame, other: TrackedFrame, frame: Frame, time: float) -> Tracks:
    """Returns the anchor's tracks at another time, each on the straight line through its box in the other frame.

    A track that the other frame lacks stays where it is. A box counts as interpolated if its time lies between those
    of two boxes, and neither of them is a mere prediction.
    """
    anchor_frame, tracks = anchor
    other_frame, other_tracks = other
    boxes = _boxes_in(frame, anchor)
    interpolated = np.zeros(len(tracks), bool)
    if other_frame.time != anchor_frame.time:
        _, rows, other_rows = np.intersect1d(tracks.ids, other_tracks.ids, assume_unique=True, return_indices=True)
        fraction = (time - anchor_frame.time) / (other_frame.time - anchor_frame.time)
        boxes[rows] += fraction * (_boxes_in(frame, other)[other_rows] - boxes[rows])
        if 0 < fraction < 1:
            interpolated[rows] = _rests_on_detections(tracks)[rows] & _rests_on_detections(other_tracks)[other_rows]
    no_rows = np.full_like(tracks.rows, NO_ROW)
    predicted = np.ones(len(tracks), bool)
    return dataclasses.replace(tracks, boxes=boxes, rows=no_rows, predicted=predicted, interpolated=interpolated)


def _rests_on_detections(tracks: Tracks) -> np.ndarray:
    return ~tracks.predicted | tracks.interpolated


def _boxes_in(frame: Frame, tracked: TrackedFrame) -> np.ndarray:
    """Returns a copy of a tracked frame's boxes, in the pixels of another frame, whose resolution may differ."""
    tracked_frame, tracks = tracked
    if frame.size and tracked_frame.size and frame.size != tracked_frame.size:
        return tracks.boxes * np.tile(np.divide(frame.size, tracked_frame.size, dtype=np.float32), 2)
    return tracks.boxes.copy()
