"""Scores, classes, coordinates and timestamps as detectors and programs really give them."""

import jax
import numpy as np
import pytest
from scipy.special import logit

from memot_jax import Detections, InputError, Tracker
from memot_jax.io.tables import read_table
from tests.scenes import PEDESTRIANS, Mover, Shot, assert_one_id_each, film, ids_by_mover, track

WITH_NEWCOMER = [*PEDESTRIANS, Mover((1500, 900), (-45, 0), start=2)]


def changed(shots, **functions):
    """Returns the shots with a function applied to each named field of their detections."""
    result = []
    for detections, movers in shots:
        fields = detections.arrays()
        fields |= {name: function(fields[name]) for name, function in functions.items()}
        result.append(Shot(Detections(**fields), movers))
    return result


@pytest.mark.parametrize("convert", [logit, np.log, lambda scores: 100 * scores], ids=["logit", "log", "percent"])
def test_scores_on_another_scale_give_the_tracks_that_probabilities_do(convert):
    shots = film([*WITH_NEWCOMER, Mover((700, 950), score=0.7)], 4)
    for expected, tracks in zip(track(shots), track(changed(shots, scores=convert)), strict=True):
        assert tracks.ids.tolist() == expected.ids.tolist()
        np.testing.assert_allclose(tracks.scores, expected.scores, atol=1e-3)


@pytest.mark.parametrize("score", [0, 1, -1, 255])
def test_a_detector_that_gives_every_box_one_score_is_tracked(score):
    shots = changed(film(WITH_NEWCOMER, 5), scores=lambda scores: np.full_like(scores, score))
    assert_one_id_each(shots, track(shots))


def test_of_scores_that_are_only_0_or_1_the_ones_are_tracked():
    clutter = [Mover((200 * index, 1200), score=0) for index in range(6)]
    shots = changed(film([*WITH_NEWCOMER, *clutter], 5), scores=np.round)
    last_ids = [ids[-1] for _, ids in sorted(ids_by_mover(shots, track(shots)).items())]
    assert last_ids == [1, 2, 3, 4] + [0] * 6


@pytest.mark.parametrize("frame", [0, 20])
@pytest.mark.parametrize("wild", [7, 3e8, -500])
def test_one_wild_score_harms_no_track(frame, wild):
    shots = film(WITH_NEWCOMER, 5)
    shots[frame].detections.scores[1] = wild
    assert_one_id_each(shots, track(shots))


@pytest.mark.parametrize("fps", [5, 25])
def test_an_object_that_is_detected_under_two_classes_is_one_track(fps):
    vans = [Mover((300 * index, 90 * index), (35, 0), (150, 95), score=0.7) for index in range(4)]
    shots = film([van._replace(class_id=class_id) for class_id in (2, 5) for van in vans], 8, fps, jitter=0.02)
    results = track(shots, fps)
    assert all(tracks.ids.tolist() == [1, 2, 3, 4] for tracks in results)


def test_a_rider_and_a_bicycle_are_two_tracks():
    shots = film([Mover((300, 300), (90, 0), (70, 130)), Mover((300, 325), (90, 0), (90, 110), class_id=1)], 3)
    assert_one_id_each(shots, track(shots))


@pytest.mark.parametrize("missed", [1, 2])
def test_an_object_that_is_missed_and_comes_back_under_another_class_keeps_its_id(missed):
    before = Mover((100, 500), (75, 0), (160, 90), stop=2, class_id=2)
    start = 2 + (missed - 0.5) / 25
    shots = film([before, before._replace(position=(100 + 75 * start, 500), start=start, stop=9, class_id=7)], 3)
    ids = ids_by_mover(shots, track(shots))
    assert set(ids[0]) == set(ids[1]) == {1}


@pytest.mark.parametrize(
    ("unit", "origin"), [(2e-8, (-122.4, 37.8)), (0.01, (551_000, 4_182_000)), (1e-9, (0, 0))], ids=str
)
def test_boxes_in_degrees_or_map_metres_give_the_tracks_that_pixels_do(unit, origin, tmp_path):
    origin = np.tile(origin, 2)
    shots = film(WITH_NEWCOMER, 4)
    tracker = Tracker(fps=25)
    for frame, (expected, shot) in enumerate(zip(track(shots), shots, strict=True)):
        if frame == 30:
            tracker.save(tmp_path / "state.npz")
            tracker = Tracker(fps=25)
            tracker.restore(tmp_path / "state.npz")
        tracks = tracker.update(shot.detections.boxes * unit + origin, shot.detections.scores)
        assert tracks.ids.tolist() == expected.ids.tolist()
        np.testing.assert_allclose((tracks.boxes - origin) / unit, expected.boxes, atol=0.05)


def test_a_file_in_degrees_keeps_its_precision(tmp_path, memot):
    shots = changed(film(PEDESTRIANS, 1), boxes=lambda boxes: boxes * 1e-7 + [18.4, -33.9] * 2)
    rows = [[frame, *box] for frame, shot in enumerate(shots, 1) for box in shot.detections.boxes]
    np.savetxt(tmp_path / "herd.csv", rows, "%.12g", ",", header="frame,x1,y1,x2,y2", comments="")
    memot("track", tmp_path / "herd.csv", "--fps", 25, "--out", tmp_path / "out")
    results = read_table(tmp_path / "out/herd.txt")
    assert results.ids.tolist() == [1, 2, 3] * 25
    np.testing.assert_allclose(results.boxes, np.array(rows)[:, 1:], atol=5e-7, rtol=0)


@pytest.mark.parametrize("times", [[0, 33, 67], [5000, 5200, 5400], [0, 8, 17], [0, 4e4, 8e4], [1.8e12]], ids=str)
def test_timestamps_in_milliseconds_are_refused_by_cause(times):
    tracker = Tracker()
    for time in times[:-1]:
        tracker.update([], timestamp=time)
    with pytest.raises(InputError, match="like milliseconds"):
        tracker.update([], timestamp=times[-1])


@pytest.mark.parametrize(
    ("fps", "times"),
    [
        (0.05, [0, 20, 40, 60]),  # a time-lapse that says so
        (30, [0, 0.03, 20, 40, 60]),  # pauses, once the unit is known
        (30, [0, 20, 300, 330]),  # uneven pauses
        (30, [1.8e9, 1.8e9 + 20, 1.8e9 + 40]),  # Unix time
    ],
    ids=str,
)
def test_long_intervals_in_seconds_are_accepted(fps, times):
    tracker = Tracker(fps=fps)
    for time in times:
        tracker.update([], timestamp=time)
    assert tracker.clock.time == times[-1]


def test_a_program_that_has_turned_on_64_bit_numbers_gets_the_same_tracks():
    shots = film(WITH_NEWCOMER, 3)
    with jax.enable_x64():
        # A setting of its own makes this tracker compile its step here.
        results = track(shots, lost_track_buffer=171)
    assert ids_by_mover(shots, results) == ids_by_mover(shots, track(shots))
