"""`memot attention`. In the tiny run, six tracks are born in every frame."""

import numpy as np
import pytest
from PIL import Image

import memot_jax
from memot_jax.io.sources import find_sources
from memot_jax.pipeline.attention import recall
from tests.folders import write_sequence


def test_a_track_born_two_frames_ago_spreads_its_attention_over_those_two(tiny_run, tmp_path):
    (source,) = find_sources(write_sequence(tmp_path / "yard"))
    moments, weights = recall(source, memot_jax.load(tiny_run), identity=7, number=4)
    assert [(moment.frame, moment.seen) for moment in moments] == [(2, True), (3, True), (4, True)]
    assert {name: (each > 0).tolist() for name, each in weights.items()} == {
        "short-term": [True, True],
        "long-term": [True, True, False],
    }
    assert [each.sum() for each in weights.values()] == pytest.approx([1, 1])


def test_the_command_draws_a_lone_state_at_full_strength_and_names_what_is_not_there(memot, tiny_run, tmp_path):
    command = "attention", write_sequence(tmp_path / "yard"), "--model", tiny_run, "--out", tmp_path
    memot(*command, "--track", 1, "--frame", 2)
    figure = np.asarray(Image.open(tmp_path / "yard-track1-frame2.png"))
    assert figure[[32, 60, 32], [100, 100, 164]].tolist() == [[8, 48, 107], [8, 48, 107], [255, 255, 255]]
    assert "its tracks are 1, 2, 3, 4, 5, 6" in memot(*command, "--track", 7, "--frame", 2, fails=True)
    assert "only MeMOT" in memot(*command, "--track", 1, "--frame", 2, "--model", "mmtt-plus", fails=True)
