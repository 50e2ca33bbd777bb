"""What only the frame-by-frame interface has."""

import dataclasses
import pickle

import numpy as np
import pytest
import supervision

from memot_jax.core.errors import InputError
from memot_jax.core.types import Frame, Tracks
from memot_jax.counting import ObjectCounter
from memot_jax.postprocess.skipped_frames import extrapolate
from tests.counting.walks import DOOR, FPS, ROOM, tracks_at, walk


def standing_at(x, track_id=1):
    return tracks_at(walk([x], track_id=track_id), 1)


def test_a_track_that_vanishes_just_past_the_line_is_reported_two_seconds_later():
    counter = ObjectCounter([DOOR, ROOM], fps=FPS)
    counter.update(standing_at(50))
    assert [event.kind for event in counter.update(standing_at(103))] == ["enter"]
    assert not any(counter.update(Tracks.empty()) for _ in range(19))
    assert counter.totals() == {"door": {"in": 0, "out": 0}, "room": {"entries": 1, "exits": 0, "occupancy": 1}}
    (event,) = counter.update(Tracks.empty()) + counter.update(Tracks.empty())
    assert (event.kind, event.frame, event.time) == ("in", 2, 0.1)
    assert counter.totals() == {"door": {"in": 1, "out": 0}, "room": {"entries": 1, "exits": 0, "occupancy": 0}}


def test_memory_does_not_grow_with_the_number_of_tracks_that_have_passed():
    counter = ObjectCounter([DOOR, ROOM], fps=1)
    sizes = []
    for track_id in range(300, 700):
        counter.update(standing_at(50, track_id))
        counter.update(standing_at(150, track_id))
        if track_id in (399, 699):
            sizes.append(len(pickle.dumps(counter)))
    assert counter.totals()["door"]["in"] == 400
    assert sizes[1] < 1.1 * sizes[0]


def test_a_live_box_that_is_extrapolated_over_the_line_does_not_count():
    previous = Frame(1, 0.0, None), standing_at(20)
    latest = Frame(2, 0.5, None), standing_at(80)
    counter = ObjectCounter([DOOR])
    frame = Frame(3, 1.0, None)
    overshoot = extrapolate(previous, latest, frame)
    assert overshoot.boxes[0, 0] == 130
    assert counter.update(latest[1], latest[0]) + counter.update(overshoot, frame) + counter.finish() == []


def test_the_caller_may_reuse_its_arrays():
    counter = ObjectCounter([DOOR], fps=FPS)
    tracks = standing_at(50)
    counter.update(tracks)
    tracks.boxes[:] += [100, 300, 100, 300]  # this passes below the line's end
    assert counter.update(tracks) == []
    tracks.boxes[:] -= [100, 450, 100, 450]
    assert [event.kind for event in counter.update(tracks)] == ["out"]


def test_supervisions_detections_give_line_zones_counts():
    counter = ObjectCounter([DOOR], fps=FPS)
    zone = supervision.LineZone(supervision.Point(*DOOR.start), supervision.Point(*DOOR.end))
    counter.update(supervision.Detections.empty())
    for xs in [50, 50, 150, 50], [150, 150, 50, 150]:
        detections = supervision.Detections(walk(xs).boxes, tracker_id=np.array([7, 2, 5, -1]))
        counter.update(detections)
        zone.trigger(detections)
    assert counter.totals()["door"] == {"in": zone.in_count, "out": zone.out_count} == {"in": 2, "out": 1}


def test_a_frame_that_cannot_be_counted_is_refused_and_changes_nothing():
    counter = ObjectCounter([DOOR])
    counter.update(standing_at(50), timestamp=5)
    refused = {
        "cannot follow": (standing_at(150), 4),
        "needs the frames' times": (standing_at(150), None),
        "twice": (Tracks.concatenate([standing_at(150)] * 2), 6),
        "NaN": (dataclasses.replace(standing_at(150), boxes=np.full((1, 4), np.nan)), 6),
        "takes Tracks": ([[0, 0, 9, 9]], 6),
    }
    for message, (tracks, timestamp) in refused.items():
        with pytest.raises(InputError, match=message):
            counter.update(tracks, timestamp=timestamp)
    assert [(event.frame, event.time) for event in counter.update(standing_at(150), timestamp=6)] == [(2, 6)]
    counter.reset()
    assert counter.update(standing_at(50), timestamp=0) == []
    assert counter.totals() == {"door": {"in": 0, "out": 0}}
