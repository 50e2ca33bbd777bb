"""Tests of `memot attention`. In the tiny run, six tracks are born in every frame."""

import pytest
from PIL import Image

import memot_jax
from memot_jax.io.discovery import find_source
from memot_jax.pipeline.attention import replay_attention
from tests.folders import write_sequence

DARK_BLUE = (8, 48, 107)
WHITE = (255, 255, 255)


@pytest.fixture
def command(tiny_run, tmp_path):
    return "attention", write_sequence(tmp_path / "yard"), "--model", tiny_run, "--out", tmp_path / "figures"


def test_a_track_born_two_frames_ago_spreads_its_attention_over_those_two(tiny_run, tmp_path):
    source = find_source(write_sequence(tmp_path / "yard"))
    crops, weights = replay_attention(source, memot_jax.load(tiny_run), track_id=7, frame_number=4)
    assert [(crop.frame, crop.is_tracked) for crop in crops] == [(2, True), (3, True), (4, True)]
    assert {name: (row > 0).tolist() for name, row in weights.items()} == {
        "short-term": [True, True],
        "long-term": [True, True, False],
    }
    assert [row.sum() for row in weights.values()] == pytest.approx([1, 1])


def test_a_tracks_only_past_frame_is_drawn_darkest_and_the_current_frame_is_blank(memot, command, tmp_path):
    memot(*command, "--track", 1, "--frame", 2)
    figure = Image.open(tmp_path / "figures" / "yard-track1-frame2.png")
    frame_1_x, frame_2_x = 100, 164
    short_term_y, long_term_y = 32, 60
    assert figure.getpixel((frame_1_x, short_term_y)) == DARK_BLUE
    assert figure.getpixel((frame_1_x, long_term_y)) == DARK_BLUE
    assert figure.getpixel((frame_2_x, short_term_y)) == WHITE


def test_a_track_that_is_not_in_the_memory_is_refused_with_those_that_are(memot, command):
    assert "its tracks are 1, 2, 3, 4, 5, 6" in memot(*command, "--track", 7, "--frame", 2, fails=True)


def test_a_model_other_than_memot_is_refused(memot, command):
    assert "only MeMOT" in memot(*command, "--track", 1, "--frame", 2, "--model", "mmtt-plus", fails=True)
