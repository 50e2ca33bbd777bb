"""A user's own detector, as any callable."""

import threading

import numpy as np
import pytest
import supervision

import memot_jax
from memot_jax import Detections, InputError, InputWarning, Tracker
from tests.folders import write_sequence

IMAGE = np.zeros((48, 64, 3), np.uint8)
BOXES = np.array([[2.0, 2, 12, 30], [30, 5, 60, 25]])


class FishAndCrabs:
    class_names = ("fish", "crab")

    def __call__(self, image):
        return Detections(BOXES, [0.9, 0.8], [0, 1])


@pytest.mark.parametrize(
    "result",
    [Detections(BOXES, [0.9, 0.8]), supervision.Detections(BOXES, confidence=np.array([0.9, 0.8]))],
    ids=["ours", "supervision"],
)
def test_a_function_gives_the_tracks_that_its_boxes_would(result):
    expected = Tracker().update(BOXES, [0.9, 0.8])
    for name in "image", "frame":
        tracks = Tracker(detector=lambda _: result).update(**{name: IMAGE})
        assert tracks.ids.tolist() == [1, 2]
        np.testing.assert_array_equal(tracks.boxes, expected.boxes)


def test_a_detectors_own_class_names_select_what_is_tracked():
    tracker = Tracker(detector=FishAndCrabs(), classes=["crab"])
    tracks = tracker.update(image=IMAGE)
    assert (tracks.rows.tolist(), tracker.class_names[tracks.classes[0]]) == ([1], "crab")


def test_track_video_calls_a_detector_in_order_on_one_thread(tmp_path):
    calls = []

    def detect(image):
        calls.append((threading.get_ident(), round(image.mean() / 20)))
        return Detections(BOXES)

    tracked = memot_jax.track_video(write_sequence(tmp_path), detector=detect, detect_fps="all")
    assert [len(tracks) for _, tracks in tracked] == [2] * 6
    assert calls == [(calls[0][0], number) for number in range(1, 7)]


def test_what_is_not_detections_is_refused_in_words():
    with pytest.raises(InputError, match=r"returns memot_jax.Detections\(boxes, scores\), not a tuple"):
        Tracker(detector=lambda _: (BOXES, [0.9, 0.8])).update(image=IMAGE)
    with pytest.raises(InputError, match="needs a model of boxes"):
        Tracker("memot-detr", detector=FishAndCrabs())


def test_class_names_that_drop_every_box_are_warned_of_once(recwarn):
    tracker = Tracker(classes=["person"])
    tracker.update([])
    for _ in range(2):
        tracker.update(BOXES, classes=[1, 1])  # people, in COCO's 91 ids
    Tracker(classes=["person"]).update(BOXES, classes=[0, 1])
    (warning,) = [warning for warning in recwarn if warning.category is InputWarning]
    assert "it keeps ids [0], and the boxes have [1]" in str(warning.message)
