"""`memot track`."""

import numpy as np
import pytest
from PIL import Image

import memot_jax
from memot_jax.io.discovery import find_sources
from memot_jax.io.tables import read_table
from memot_jax.io.video_writer import VideoWriter
from memot_jax.visualize.overlay import Overlay, colour
from tests.folders import write_sequence


@pytest.fixture
def video(tmp_path):
    with VideoWriter(tmp_path / "street.mp4", 10) as writer:
        for level in 40, 80, 120:
            writer.write(np.full((120, 160, 3), level, np.uint8))
    return tmp_path / "street.mp4"


def test_a_video_gives_the_python_apis_tracks_as_text_and_drawn_on_a_video(memot, tiny_run, video, tmp_path):
    assert "3 frames, 18 tracks" in memot("track", video, "--model", tiny_run, "--out", tmp_path / "out", "--video")
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["street.mp4", "street.txt"]
    table, (drawn,) = read_table(tmp_path / "out" / "street.txt"), find_sources(tmp_path / "out" / "street.mp4")
    assert drawn.fps == 10
    for (frame, tracks), shown in zip(memot_jax.track_video(video, tiny_run), drawn.frames(), strict=True):
        rows = table.between(frame.number, frame.number)
        assert (rows.ids.tolist(), rows.classes.tolist()) == (tracks.ids.tolist(), (tracks.classes + 1).tolist())
        np.testing.assert_allclose(rows.boxes, tracks.boxes, atol=0.011)
        assert np.abs(shown.image.astype(int) - frame.image).max() > 60


def test_unlabelled_sequences_are_named_for_a_submission_and_copies_are_tracked_once(memot, tiny_run, tmp_path):
    names = [f"MOT17-{video}-{detector}" for video in ("01", "03") for detector in ("DPM", "FRCNN", "SDP")]
    for name in names:
        write_sequence(tmp_path / "test" / name, frames=2)
    Image.new("RGB", (48, 32), "red").save(tmp_path / "test" / "MOT17-03-SDP" / "img1" / "000002.jpg")
    summary = memot("track", tmp_path / "test", "--model", tiny_run, "--out", tmp_path / "out")
    results = {path.name: path.read_text() for path in sorted((tmp_path / "out").iterdir())}
    assert list(results) == [f"{name}.txt" for name in names]
    assert summary.count("the same frames as") == 3
    assert results["MOT17-01-SDP.txt"] == results["MOT17-03-DPM.txt"] != results["MOT17-03-SDP.txt"]


def test_the_output_never_replaces_the_input(memot, tiny_run, video):
    before = video.read_bytes()
    assert "is the input" in memot("track", video, "--model", tiny_run, "--out", video.parent, "--video", fails=True)
    assert video.read_bytes() == before


def test_a_failed_run_keeps_the_earlier_result_and_the_tracks_so_far(memot, tiny_run, tmp_path):
    command = "track", write_sequence(tmp_path / "a", frames=3), "--model", tiny_run, "--out", tmp_path
    memot(*command)
    good = (tmp_path / "a.txt").read_text()
    (tmp_path / "a" / "img1" / "000003.jpg").write_bytes(b"not an image")
    assert "000003.jpg: not a readable image" in memot(*command, fails=True)
    assert (tmp_path / "a.txt").read_text() == good
    assert set(read_table(tmp_path / "a.partial.txt").frames) == {1, 2}


def test_a_trail_joins_an_ids_recent_centres_in_its_colour():
    overlay, black = Overlay(trail=3), np.zeros((100, 200, 3), np.uint8)
    for x in 20, 60, 100, 140:
        image = overlay.draw(black, np.array([7]), np.array([[x - 10.0, 40, x + 10, 60]]), lost=np.array([False]))
    assert tuple(image[50, 80]) == tuple(image[45, 130]) == colour(7)
    assert not image[50, 40].any()
    assert not black.any()
