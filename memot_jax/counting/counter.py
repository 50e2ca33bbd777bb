"""Counting frame by frame, as a live camera needs."""

import collections
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from memot_jax.core.defaults import DEFAULT_FPS
from memot_jax.core.errors import InputError
from memot_jax.core.limits import check_fps
from memot_jax.core.types import Frame, Tracks, is_supervision_detections
from memot_jax.counting.events import VISIT_ENDS, Event, in_order
from memot_jax.counting.options import DEFAULT_MARGIN, DEFAULT_MAX_GAP, CountingOptions
from memot_jax.counting.positions import Positions
from memot_jax.counting.regions import Line, Region
from memot_jax.counting.track_state import TrackState
from memot_jax.io.tables import NO_CLASS

_SWEEP_SECONDS = 0.5  # how often the unseen tracks are looked through


class ObjectCounter:
    """Counts the tracks of one video, frame by frame. Its memory does not grow with the video's length.

    Args:
        regions: the lines and zones, each with a name of its own.
        fps: the frame rate. It is needed unless `update` is given each frame or its timestamp.
        margin: as for `CountingOptions`.
        max_gap: as for `CountingOptions`.
    """

    def __init__(
        self,
        regions: Sequence[Region],
        *,
        fps: float | None = None,
        margin: float = DEFAULT_MARGIN,
        max_gap: float = DEFAULT_MAX_GAP,
    ) -> None:
        if fps is not None:
            check_fps(fps)
        self._options = CountingOptions(regions, margin, max_gap)
        self._fps = fps
        self.reset()

    def reset(self) -> None:
        """Forgets the tracks and the totals, to start on another video."""
        self._tracks: dict[int, TrackState] = {}
        self._new_events: list[Event] = []
        self._event_counts: collections.Counter[tuple[str, str, int]] = collections.Counter()  # region, kind, class
        self._frame = 0
        self._time = -math.inf
        self._next_sweep = -math.inf

    def update(self, tracks: Tracks | Any, frame: Frame | None = None, timestamp: float | None = None) -> list[Event]:
        """Takes the next frame's tracks, and returns the events that are now certain. They may be of earlier frames.

        Args:
            tracks: a `Tracks`, or a `supervision.Detections` with tracker ids. Pass the empty ones too.
            frame: the frame, for its number and time. By default the frames are numbered from 1, and follow at `fps`.
            timestamp: the frame's time in seconds, where there is no `frame`.
        """
        ids, boxes, class_ids = _found_objects(tracks)
        self._advance(frame, timestamp)
        if ids:
            positions = Positions.of(boxes, self._options)
            observations = positions.observations(
                itertools.repeat(self._frame), itertools.repeat(self._time), class_ids
            )
            frame_seconds = 1 / (self._fps or DEFAULT_FPS)
            for track_id, box in zip(ids, observations, strict=True):
                if track := self._tracks.get(track_id):
                    track.update(box)
                else:
                    self._tracks[track_id] = TrackState(track_id, box, self._options, frame_seconds, self._new_events)
        if self._time >= self._next_sweep:
            self._next_sweep = self._time + _SWEEP_SECONDS
            self._tracks = {key: track for key, track in self._tracks.items() if track.wait(self._frame, self._time)}
        return self._take_events()

    def finish(self) -> list[Event]:
        """Ends every track, as at the end of the video, and returns the events that were still open."""
        for track in self._tracks.values():
            track.end()
        self._tracks.clear()
        return self._take_events()

    def totals(self, class_id: int | None = None) -> dict[str, dict[str, int]]:
        """Returns the totals so far by name: "in" and "out" for a line; "entries", "exits" and "occupancy" for a zone.

        The occupancy leaves out tracks that have been unseen for over two seconds.

        Args:
            class_id: the class to count. By default it is all of them.
        """
        event_counts: collections.Counter[tuple[str, str]] = collections.Counter()
        for (name, kind, event_class), number in self._event_counts.items():
            if class_id in (None, event_class):
                event_counts[name, kind] += number
        tracks = [track for track in self._tracks.values() if class_id is None or track.class_id == class_id]
        totals = {}
        for index, region in enumerate(self._options.regions):
            name = region.name
            if isinstance(region, Line):
                totals[name] = {"in": event_counts[name, "in"], "out": event_counts[name, "out"]}
                continue
            visitors = [track for track in tracks if track.is_inside(index)]
            totals[name] = {
                "entries": len(visitors) + sum(event_counts[name, kind] for kind in VISIT_ENDS),
                "exits": event_counts[name, "exit"],
                "occupancy": sum(not track.is_lost for track in visitors),
            }
        return totals

    def _advance(self, frame: Frame | None, timestamp: float | None) -> None:
        number = frame.number if frame else self._frame + 1
        if frame:
            time = frame.time
        elif timestamp is not None:
            time = float(timestamp)
        elif self._fps:
            time = (number - 1) / self._fps
        else:
            raise InputError(
                "the counter needs the frames' times: give it fps=, or give update the frame or timestamp="
            )
        if number <= self._frame or not self._time <= time < math.inf:
            order = f"frame {number} at {time:g} s cannot follow frame {self._frame} at {self._time:g} s"
            raise InputError(f"{order}; for another video, call reset()")
        self._frame = number
        self._time = time

    def _take_events(self) -> list[Event]:
        if not self._new_events:
            return []
        events = in_order(self._new_events)
        self._new_events.clear()
        self._event_counts.update((event.region, event.kind, event.class_id) for event in events)
        return events


def _found_objects(tracks: Any) -> tuple[list[int], np.ndarray, list[int]]:
    """Returns the ids, boxes and classes of the tracks that the detector found."""
    if isinstance(tracks, Tracks):
        ids, boxes, classes = tracks.ids, tracks.boxes, tracks.classes
        is_found = ~tracks.lost
    elif is_supervision_detections(tracks) and (tracks.tracker_id is not None or not len(tracks)):
        ids = tracks.tracker_id if len(tracks) else np.zeros(0, int)
        boxes = tracks.xyxy
        classes = np.full(len(ids), NO_CLASS) if tracks.class_id is None else tracks.class_id
        is_found = ids >= 0
    else:
        raise InputError("the counter takes Tracks, or a supervision.Detections that has tracker ids")
    found_ids = ids[is_found].tolist()
    if len(set(found_ids)) < len(found_ids):
        raise InputError("an id appears twice in one frame; use a counter for each camera")
    if not np.isfinite(boxes).all():
        raise InputError("a track's box is NaN or infinite")
    return found_ids, boxes[is_found], classes[is_found].tolist()
