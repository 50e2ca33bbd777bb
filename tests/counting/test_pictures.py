"""Lines, zones and totals in a video; the grid; the paths and the heat map."""

import numpy as np
import pytest
from PIL import Image

from memot_jax.io.discovery import find_source
from memot_jax.visualize import regions
from memot_jax.visualize.overlay import colour
from tests.counting.walks import walk, write_results
from tests.folders import walker, write_sequence


@pytest.fixture
def hall(tmp_path):
    return write_sequence(tmp_path / "hall", size=(320, 240))


@pytest.fixture
def legends(monkeypatch):
    """Lists the text of each legend that is drawn."""
    texts = []
    monkeypatch.setattr(regions, "draw_label", lambda _, text, *__: texts.append(text))
    return texts


def read_image(path):
    return np.asarray(Image.open(path)).astype(int)


def test_a_drawn_video_has_the_line_and_running_totals_without_distractors(memot, hall, legends, tmp_path):
    (tmp_path / "gt.txt").write_text(walker() + walker(identity=2, mark=0))
    shapes = "--line", "door=11,-1e9,11,1e9", "--zone", "room=9,0,13,0,13,99,9,99"
    memot("draw", hall, tmp_path / "gt.txt", *shapes, "--out", tmp_path)
    assert legends[1::2] == ["door: 0 in, 0 out"] * 4 + ["door: 1 in, 0 out"] * 2
    assert legends[4:12:6] == ["room: 1 inside, 1 entered", "room: 0 inside, 1 entered"]
    first = next(find_source(tmp_path / "hall.mp4").frames()).image
    assert first[200, 10:13, 0].max() > 150 > first[200, 40, 0]


def test_track_draws_the_totals_that_count_gives(memot, hall, legends, tmp_path):
    rows = (f"{frame},-1,{80 + 6 * frame},20,40,80,0.9\n" for frame in range(1, 7))
    (tmp_path / "boxes.txt").write_text("".join(rows))
    line = "--line", "door=115,0,115,200"
    memot("track", hall, "--detections", tmp_path / "boxes.txt", "--video", *line, "--out", tmp_path)
    assert legends[-1] == "door: 1 in, 0 out"
    assert memot("count", tmp_path / "hall.txt", *line, "--json")["lines"]["door"]["in"] == 1


def test_the_arrow_is_on_the_side_that_in_leads_to(memot, hall, tmp_path):
    memot("grid", hall, "--line", "175,-500,175,900", "--out", tmp_path)
    red, _, blue = read_image(tmp_path / "hall-grid.png")[100:140].transpose(2, 0, 1)
    is_yellow = red - blue > 200
    assert is_yellow[:, 180:200].any()
    assert not is_yellow[:, :170].any()


def test_the_grid_lies_on_round_coordinates_of_the_chosen_frame(memot, hall, tmp_path):
    assert "320 x 240" in memot("grid", hall, "--frame", 3, "--out", tmp_path)
    grey = read_image(tmp_path / "hall-grid.png")[..., 0]
    assert grey[75, 75] == 60
    assert (40 + np.flatnonzero(grey[75, 40:] > 60)).tolist() == [50, 100, 150, 200, 250, 300]
    assert "ends before frame 7" in memot("grid", hall, "--frame", 7, "--out", tmp_path, fails=True)
    assert "one of the frames" in memot("grid", hall, "--out", hall / "img1", fails=True)


def test_paths_follow_the_feet_and_the_heat_is_where_they_stay(memot, hall, tmp_path):
    stays = walk([50, 250, 250, 250, 250, 250], y=200, track_id=4)
    is_predicted = walk([100, 100], y=120, track_id=5, lost=[1, 1])
    other_class = walk([200, 200], y=120, track_id=6, classes=2)
    results = write_results(tmp_path / "hall.txt", stays, is_predicted, other_class)
    memot("paths", hall, results, "--classes", 1, "--out", tmp_path)
    paths = read_image(tmp_path / "hall-paths.png")
    heat = read_image(tmp_path / "hall-heatmap.png").sum(axis=2)
    assert tuple(paths[200, 150]) == colour(4)
    assert np.ptp(paths[:190]) == np.ptp(heat[50:170]) == 0
    assert heat[200, 250] > heat[200, 50] > heat[200, 150]


def test_an_empty_file_gives_plain_pictures(memot, hall, tmp_path):
    memot("paths", hall, write_results(tmp_path / "hall.txt"), "--out", tmp_path)
    assert np.ptp(read_image(tmp_path / "hall-heatmap.png")[50:]) == 0
