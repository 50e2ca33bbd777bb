"""Boxes that are only predicted: how long they last, and how they are marked."""

import numpy as np
import pytest

from memot_jax.io.tables import read_table
from memot_jax.visualize.overlay import Overlay
from tests.scenes import PEDESTRIANS, Mover, film, track


@pytest.mark.parametrize("fps", [5, 25, 60])
@pytest.mark.parametrize("others", [[], PEDESTRIANS], ids=["alone", "in company"])
@pytest.mark.parametrize("speed", [0, 35])
def test_an_object_that_vanishes_in_the_open_is_reported_for_under_a_second(fps, others, speed):
    results = track(film([*others, Mover((800, 540), (speed, 0), stop=3)], 8, fps), fps)
    assert sum(tracks.predicted.sum() for tracks in results) < fps


def test_a_missed_object_is_marked_in_the_results_file(tmp_path, memot):
    shots = film(PEDESTRIANS, 2)
    rows = [[frame, *box] for frame, shot in enumerate(shots, 1) for box in shot.detections.boxes]
    del rows[3 * 39 + 1]
    np.savetxt(tmp_path / "yard.csv", rows, "%g", ",", header="frame,x1,y1,x2,y2", comments="")
    memot("track", tmp_path / "yard.csv", "--fps", 25, "--out", tmp_path / "out")
    results = read_table(tmp_path / "out/yard.txt")
    predicted = results[results.visibility == 0]
    assert len(results) == 150
    assert (predicted.frames.tolist(), predicted.ids.tolist()) == ([40], [2])


def test_a_predicted_box_is_drawn_dashed():
    boxes = np.array([[20.0, 40, 100, 90], [120, 40, 200, 90]])
    image = Overlay(trail=1).draw(np.zeros((120, 240, 3), np.uint8), np.array([1, 2]), boxes, np.array([False, True]))
    is_drawn = image[90].any(axis=-1)
    assert is_drawn[20:100].mean() == 1
    assert is_drawn[120:200].mean() == 0.5
