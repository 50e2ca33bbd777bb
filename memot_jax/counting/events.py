"""`Event`: one crossing of a line, or one end of a visit to a zone."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

type EventKind = Literal["in", "out", "enter", "appear", "exit", "disappear"]

VISIT_STARTS = ("enter", "appear")
VISIT_ENDS = ("exit", "disappear")
TIME_DECIMALS = 6  # so that the rounding error of a sum cannot move an event into the bin before


class Event(NamedTuple):
    """Something that one track did at one line or zone.

    Attributes:
        frame: the first frame in which it was so. Within a gap in the track, it is interpolated.
        time: that frame's time in seconds, or None if the frame rate is unknown.
        region: the name of the line or zone.
        kind: "in" or "out" at a line. A visit to a zone starts with "enter", or with "appear" if the track starts
            inside. It ends with "exit", or with "disappear" if the track ends inside.
        track_id: the track.
        class_id: the class that the track has had most often so far.
        dwell_frames: at the end of a visit, its length in frames. Otherwise it is None.
        dwell_seconds: the same in seconds, if the frame rate is known.
    """

    frame: int
    time: float | None
    region: str
    kind: EventKind
    track_id: int
    class_id: int
    dwell_frames: int | None = None
    dwell_seconds: float | None = None


def in_order(events: Iterable[Event]) -> list[Event]:
    """Sorts events by frame. Within a frame, visits end before others start, so that a zone is never overfull."""
    return sorted(events, key=lambda event: (event.frame, event.kind not in VISIT_ENDS, event.region, event.track_id))
