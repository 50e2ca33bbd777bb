"""The thresholds that `Tracker` takes by name, and code that was written for roboflow's trackers."""

import inspect

import numpy as np
import pytest
import supervision
import trackers

from memot_jax import InputError, InputWarning, Tracker
from tests.scenes import PEDESTRIANS, Mover, film, ids_by_mover, track

PEERS = ["SORTTracker", "ByteTrackTracker", "OCSORTTracker", "BoTSORTTracker", "CBIoUTracker"]


def as_supervision(shot):
    return supervision.Detections(shot.detections.boxes, confidence=shot.detections.scores)


@pytest.mark.parametrize("peer", PEERS)
def test_every_argument_of_a_roboflow_tracker_is_accepted(peer):
    parameters = inspect.signature(getattr(trackers, peer)).parameters
    arguments = {name: parameter.default for name, parameter in parameters.items()} | {"frame_rate": 12}
    with pytest.warns(InputWarning, match="no use for .*state_estimator_class"):
        assert Tracker(**arguments).fps == 12


def test_a_misspelt_or_impossible_threshold_is_refused():
    with pytest.raises(TypeError, match="lost_track_bufer"):
        Tracker(lost_track_bufer=30)
    with pytest.raises(InputError, match="track_activation_threshold is a number from 0 to 1, not 70"):
        Tracker(track_activation_threshold=70)
    with pytest.raises(InputError, match="is for MMTT"):
        Tracker("memot-detr", lost_track_buffer=30)


def test_raised_thresholds_do_what_they_say():
    """One tracker has them all, since each new setting is compiled."""
    faint = Mover((900, 900), score=0.72)
    briefly_hidden = [Mover((100, 1200), stop=1), Mover((100, 1200), start=1.36)]  # for 9 frames, or 10.8 at 30 fps
    long_hidden = [Mover((900, 1500), stop=1), Mover((900, 1500), start=1.48)]
    fast = [Mover((1400, 100), stop=1), Mover((1425, 100), start=1)]  # it jumps by half its width
    shots = film([PEDESTRIANS[0], faint, *briefly_hidden, *long_hidden, *fast], 3)

    usual = ids_by_mover(shots, track(shots))
    assert usual[0][0] == 1
    assert usual[1][-1] > 0
    assert [usual[index][-1] for index in (3, 5, 7)] == [usual[index][-1] for index in (2, 4, 6)]

    raised = {
        "track_activation_threshold": 0.8,
        "minimum_consecutive_frames": 4,
        "minimum_iou_threshold": 0.6,
        "lost_track_buffer": 12,
    }
    ids = ids_by_mover(shots, track(shots, **raised))
    assert ids[0][:4] == [0, 0, 0, 1]
    assert not any(ids[1])
    assert ids[3][-1] == ids[2][-1]
    assert ids[5][-1] > ids[4][-1] > 0
    assert ids[7][-1] > ids[6][-1] > 0


def test_one_frame_is_enough_for_an_id_if_that_is_asked_for():
    shots = film([*PEDESTRIANS, Mover((1500, 900), start=1)], 2)
    assert ids_by_mover(shots, track(shots))[3][0] == 0
    assert set(ids_by_mover(shots, track(shots, minimum_consecutive_frames=1))[3]) == {4}


def test_the_third_argument_after_supervisions_detections_is_the_timestamp():
    tracker = Tracker()
    shots = film(PEDESTRIANS, 1)
    for frame, shot in enumerate(shots):
        assert tracker.update(as_supervision(shot), None, frame / 25).tracker_id.tolist() == [1, 2, 3]
    assert tracker.update(as_supervision(shots[-1]), None, 900.0).tracker_id.tolist() == [-1, -1, -1]


def test_tracked_objects_has_the_lost_tracks_where_they_are_expected_and_no_tentative_ones():
    tracker = Tracker(frame_rate=25)
    assert len(tracker.tracked_objects) == 0
    walker, *others = PEDESTRIANS
    for shot in film([walker._replace(stop=1.8), *others, Mover((1500, 900), start=1.95)], 2):
        tracker.update(as_supervision(shot))
    assert tracker.tracked_objects.tracker_id.tolist() == [1, 2, 3]
    np.testing.assert_allclose(tracker.tracked_objects.xyxy, film(PEDESTRIANS, 2)[-1].detections.boxes, atol=8)
