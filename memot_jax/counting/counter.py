"""Counting frame by frame, as a live camera needs."""

import collections
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from memot_jax.core.defaults import DEFAULT_FPS
from memot_jax.core.errors import InputError
from memot_jax.core.limits import check_fps
from memot_jax.core.types import Frame, Tracks
from memot_jax.counting.events import VISIT_ENDS, Event, in_order
from memot_jax.counting.frame_boxes import FrameBoxes
from memot_jax.counting.options import DEFAULT_MARGIN, DEFAULT_MAX_GAP, CountingOptions
from memot_jax.counting.regions import Line, Region
from memot_jax.counting.track_state import TrackState, is_gap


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
        self._taken_up_to: dict[int, int] = {}  # for each track in a run, the last update that its state has taken
        # The ids of the other tracks, with the one that has been unseen the longest first.
        self._missing: collections.OrderedDict[int, None] = collections.OrderedDict()
        self._lost: collections.OrderedDict[int, None] = collections.OrderedDict()
        self._new_events: list[Event] = []
        self._event_counts: collections.Counter[tuple[str, str, int]] = collections.Counter()  # region, kind, class
        self._update_count = 0
        self._latest = FrameBoxes.of(Tracks.empty(), 0, -math.inf, self._options)

    def update(self, tracks: Tracks | Any, frame: Frame | None = None, timestamp: float | None = None) -> list[Event]:
        """Takes the next frame's tracks, and returns the events that are now certain. They may be of earlier frames.

        Args:
            tracks: a `Tracks`, or a `supervision.Detections` with tracker ids. Pass the empty ones too.
            frame: the frame, for its number and time. By default the frames are numbered from 1, and follow at `fps`.
            timestamp: the frame's time in seconds, where there is no `frame`.
        """
        before = self._latest
        number, time = self._next_moment(frame, timestamp)
        now = FrameBoxes.of(tracks, number, time, self._options)
        follows_gap = is_gap(number - before.number, time - before.time, self._options)
        changes = (before.all_rows, now.all_rows) if follows_gap else now.changes_since(before)
        if changes:
            ended_rows, started_rows = changes
            self._end_runs(ended_rows)
        self._latest = now
        self._update_count += 1
        if changes:
            self._start_runs(started_rows)
        self._wait_for_unseen_tracks()
        return self._take_events()

    def finish(self) -> list[Event]:
        """Ends every track, as at the end of the video, and returns the events that were still open."""
        self._end_runs(self._latest.all_rows)
        for track in self._tracks.values():
            track.end()
        self._latest = FrameBoxes.of(Tracks.empty(), self._latest.number, self._latest.time, self._options)
        self._tracks.clear()
        self._missing.clear()
        self._lost.clear()
        return self._take_events()

    def totals(self, class_id: int | None = None) -> dict[str, dict[str, int]]:
        """Returns the totals so far by name: "in" and "out" for a line; "entries", "exits" and "occupancy" for a zone.

        The occupancy leaves out tracks that have been unseen for over two seconds.

        Args:
            class_id: the class to count. By default it is all of them.
        """
        if class_id is not None:
            self._catch_up(self._latest.all_rows)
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

    def _next_moment(self, frame: Frame | None, timestamp: float | None) -> tuple[int, float]:
        """Returns the number and the time of the frame that `update` was given."""
        latest = self._latest
        number = frame.number if frame else latest.number + 1
        if frame:
            time = frame.time
        elif timestamp is not None:
            time = float(timestamp)
        elif self._fps:
            time = (number - 1) / self._fps
        else:
            raise InputError("the counter needs the frames' times: give it fps=, or give update a frame or timestamp=")
        if number <= latest.number or not latest.time <= time < math.inf:
            order = f"frame {number} at {time:g} s cannot follow frame {latest.number} at {latest.time:g} s"
            raise InputError(f"{order}; for another video, call reset()")
        return number, time

    def _catch_up(self, rows: np.ndarray) -> list[int]:
        """Gives the tracks in these rows of the latest frame their boxes up to it, and returns their ids."""
        track_ids = []
        for track_id, box in self._latest.observations(rows):
            self._tracks[track_id].stay(box, self._update_count - self._taken_up_to[track_id])
            self._taken_up_to[track_id] = self._update_count
            track_ids.append(track_id)
        return track_ids

    def _end_runs(self, rows: np.ndarray) -> None:
        for track_id in self._catch_up(rows):
            del self._taken_up_to[track_id]
            self._missing[track_id] = None

    def _start_runs(self, rows: np.ndarray) -> None:
        frame_seconds = 1 / (self._fps or DEFAULT_FPS)
        for track_id, box in self._latest.observations(rows):
            self._taken_up_to[track_id] = self._update_count
            if track := self._tracks.get(track_id):
                self._missing.pop(track_id, None)
                self._lost.pop(track_id, None)
                track.update(box)
            else:
                self._tracks[track_id] = TrackState(track_id, box, self._options, frame_seconds, self._new_events)

    def _wait_for_unseen_tracks(self) -> None:
        """Moves tracks from missing to lost, and from lost to forgotten, as their time comes."""
        now = self._latest
        for waiting in self._missing, self._lost:
            while waiting:
                track_id = next(iter(waiting))
                track = self._tracks[track_id]
                if not track.wait(now.number, now.time):
                    del self._tracks[track_id]
                elif track.is_lost and waiting is self._missing:
                    self._lost[track_id] = None
                else:
                    break
                del waiting[track_id]

    def _take_events(self) -> list[Event]:
        if not self._new_events:
            return []
        events = in_order(self._new_events)
        self._new_events.clear()
        self._event_counts.update((event.region, event.kind, event.class_id) for event in events)
        return events
