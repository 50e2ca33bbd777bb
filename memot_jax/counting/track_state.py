"""The rules of counting: what one track's boxes amount to at each line and zone.

`ObjectCounter` and `find_events` both use them. For speed, each splits a track into runs of boxes that have one class,
the same bands and no gap. A run's first box goes to `TrackState.update`, and the rest to `TrackState.stay` at once.
"""

import math
from typing import Any, NamedTuple

from memot_jax.counting.events import TIME_DECIMALS, Event, EventKind
from memot_jax.counting.options import CountingOptions
from memot_jax.counting.positions import BEYOND_MARGIN, Observation
from memot_jax.counting.regions import Line

_LOST_SECONDS = 2.0  # a track that is unseen for longer may have ended, so its last box decides which side it is on
_MIN_GAP_FRAMES = 10  # so few frames are bridged however long they last, as in a time-lapse


def is_gap(frames: Any, seconds: Any, options: CountingOptions) -> Any:
    """Returns whether a track that is unseen for this long is taken as lost. It takes numbers or arrays."""
    return (frames > _MIN_GAP_FRAMES) & (seconds > min(_LOST_SECONDS, options.max_gap))


class _Moment(NamedTuple):
    frame: int
    time: float


class _Change(NamedTuple):
    """An event, without what the whole track adds to it."""

    kind: EventKind
    moment: _Moment
    entry: _Moment | None = None  # the start of the visit that it ends


class TrackState:
    """All that counting remembers of one track.

    Args:
        track_id: its id.
        first: its first box.
        options: the lines, zones and settings.
        frame_seconds: how long a frame lasts, for a track that has only one.
        events: the list that the track's events are appended to.

    Attributes:
        last: its latest box.
        is_lost: whether it has been unseen for a while.
    """

    __slots__ = ("_events", "_first", "_frame_seconds", "_id", "_options", "_states", "_votes", "is_lost", "last")

    def __init__(
        self, track_id: int, first: Observation, options: CountingOptions, frame_seconds: float, events: list[Event]
    ) -> None:
        self._id = track_id
        self._options = options
        self._frame_seconds = frame_seconds
        self._events = events
        self._start(first)

    @property
    def class_id(self) -> int:
        """The class that it has had most often. Of two that are level, this is the one that came first."""
        return max(self._votes, key=self._votes.__getitem__)

    def is_inside(self, zone_index: int) -> bool:
        """Returns whether it is on a visit to the zone that has this index among the regions."""
        state = self._states[zone_index]
        return isinstance(state, _ZoneState) and state.entry is not None

    def update(self, box: Observation) -> None:
        """Takes its next box."""
        before = self.last
        if not self.wait(box.frame, box.time):
            self._start(box)
            return
        self.stay(box, 1)
        for index, state in enumerate(self._states):
            if box.bands[index] != before.bands[index]:
                self._report(index, state.move(before, box))

    def stay(self, box: Observation, box_count: int) -> None:
        """Takes some boxes that end with this one, and that have its class and bands, with no gap between them."""
        self._votes[box.class_id] = self._votes.get(box.class_id, 0) + box_count
        self.last = box
        self.is_lost = False

    def wait(self, frame: int, time: float) -> bool:
        """Notes that it has been unseen up to this frame. Returns False if that ends it."""
        seconds = time - self.last.time
        if not is_gap(frame - self.last.frame, seconds, self._options):
            return True
        if seconds > self._options.max_gap:
            self.end()
            return False
        self._lose()
        return True

    def end(self) -> None:
        """Reports what its last box leaves open."""
        self._lose()
        for index, state in enumerate(self._states):
            if isinstance(state, _ZoneState) and state.entry:
                self._report(index, _Change("disappear", self._frame_after_last(), state.entry))

    def _frame_after_last(self) -> _Moment:
        frame_count = self.last.frame - self._first.frame
        frame_seconds = (self.last.time - self._first.time) / frame_count if frame_count else self._frame_seconds
        return _Moment(self.last.frame + 1, self.last.time + frame_seconds)

    def _start(self, first: Observation) -> None:
        self._first = first
        self._votes: dict[int, int] = {}
        self.stay(first, 1)
        self._states = [
            _LineState(region, index, first) if isinstance(region, Line) else _ZoneState(index, first)
            for index, region in enumerate(self._options.regions)
        ]
        for index, state in enumerate(self._states):
            if isinstance(state, _ZoneState) and state.entry:
                self._report(index, _Change("appear", state.entry))

    def _lose(self) -> None:
        if not self.is_lost:
            self.is_lost = True
            for index, state in enumerate(self._states):
                self._report(index, state.lose())

    def _report(self, index: int, change: _Change | None) -> None:
        if not change:
            return
        kind, (frame, time), entry = change
        event = Event(
            frame=frame,
            time=round(time, TIME_DECIMALS),
            region=self._options.regions[index].name,
            kind=kind,
            track_id=self._id,
            class_id=self.class_id,
            dwell_frames=frame - entry.frame if entry else None,
            dwell_seconds=round(time - entry.time, TIME_DECIMALS) if entry else None,
        )
        self._events.append(event)


class _LineState:
    """One track at one line. This is a Schmitt trigger: a crossing counts once the track is beyond the margin.

    A side is 1 for "in", -1 for "out", and 0 until the track has been off the line.
    """

    __slots__ = ("_counted_side", "_crossing", "_index", "_line", "_net_crossings", "_side", "_was_beyond_margin")

    def __init__(self, line: Line, index: int, first: Observation) -> None:
        band = first.bands[index]
        self._line = line
        self._index = index
        self._side = _sign(band)
        self._counted_side = self._side
        self._was_beyond_margin = abs(band) == BEYOND_MARGIN
        self._net_crossings = 0  # in minus out since the last count, leaving out those that passed beyond an end
        self._crossing: _Moment | None = None  # the latest of those

    def move(self, before: Observation, after: Observation) -> _Change | None:
        band = after.bands[self._index]
        side = _sign(band) or self._side
        if not self._side:
            self._counted_side = side
        elif side != self._side:
            fraction = _fraction_at_crossing(before, after, self._index)
            x = before.x + fraction * (after.x - before.x)
            y = before.y + fraction * (after.y - before.y)
            if self._line.spans(x, y):
                self._net_crossings += side
                self._crossing = _first_frame_after(before, after, fraction)
        self._side = side
        if abs(band) != BEYOND_MARGIN:
            return None
        self._was_beyond_margin = True
        return self._count()

    def lose(self) -> _Change | None:
        """Counts a track that came from beyond the margin, and was last seen just across the line, as at a door."""
        if not self._was_beyond_margin or self._side == self._counted_side:
            return None
        self._was_beyond_margin = False
        return self._count()

    def _count(self) -> _Change | None:
        has_crossed = self._side != self._counted_side and _sign(self._net_crossings) == self._side
        self._counted_side = self._side
        self._net_crossings = 0
        if has_crossed and self._crossing:
            return _Change("in" if self._side > 0 else "out", self._crossing)
        return None


class _ZoneState:
    """One track at one zone. A visit starts at the edge, and is over once the track is beyond the margin outside.

    There is no margin on the way in, as a narrow zone, or a path along the inside of an edge, would never clear it.
    """

    __slots__ = ("_exit", "_index", "entry")

    def __init__(self, index: int, first: Observation) -> None:
        self._index = index
        self.entry = _Moment(first.frame, first.time) if first.bands[index] >= 0 else None
        self._exit: _Moment | None = None  # when it stepped out, while it is still within the margin

    def move(self, before: Observation, after: Observation) -> _Change | None:
        band = after.bands[self._index]
        is_inside = band >= 0
        if is_inside != (before.bands[self._index] >= 0):
            moment = _first_frame_after(before, after, _fraction_at_crossing(before, after, self._index))
            self._exit = None if is_inside else moment
            if is_inside and not self.entry:
                self.entry = moment
                return _Change("enter", moment)
        return self.lose() if band == -BEYOND_MARGIN else None

    def lose(self) -> _Change | None:
        """Ends the visit of a track that has stepped out."""
        if not self._exit:
            return None
        change = _Change("exit", self._exit, self.entry)
        self.entry = None
        self._exit = None
        return change


def _sign(number: int) -> int:
    return (number > 0) - (number < 0)


def _fraction_at_crossing(before: Observation, after: Observation, index: int) -> float:
    """Returns how far along the straight path between two boxes the distance from a region is 0."""
    return before.distances[index] / (before.distances[index] - after.distances[index])


def _first_frame_after(before: Observation, after: Observation, fraction: float) -> _Moment:
    """Returns the first frame that lies past this fraction of the way between two boxes."""
    frame_count = after.frame - before.frame
    frames_left = max(frame_count - math.floor(fraction * frame_count) - 1, 0)
    return _Moment(after.frame - frames_left, after.time - (after.time - before.time) * frames_left / frame_count)
