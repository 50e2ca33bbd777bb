"""Every model that an earlier release wrote must open with all its parameters, and track as it did."""

import json

import jax
import numpy as np
import pytest

import memot_jax
from memot_jax.models.registry import MODELS
from memot_jax.weights.trained import FORMAT_VERSION
from tests.fixtures import make, make_models
from tests.fixtures.make_models import FOLDER, parameter_summary

every_format = pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))


def assert_same_tracks(tracks, expected):
    assert expected
    np.testing.assert_allclose(tracks, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("name", ["mmtt-plus", "memot-detr"])
def test_a_shipped_model_has_just_the_parameters_that_todays_code_reads(name):
    trained = memot_jax.load(name)
    expected = jax.eval_shape(trained.model.init, jax.random.key(0))
    assert jax.tree.map(np.shape, trained.params) == jax.tree.map(np.shape, expected)


@pytest.mark.parametrize("name", MODELS)
@every_format
def test_a_saved_run_and_its_export_open_and_track_as_they_did(version, name):
    folder = FOLDER / f"format{version}" / name
    expected = json.loads((folder / "expected.json").read_text())
    checkpoint = make.saved_state(folder / "run")
    exported = memot_jax.load(folder / "export")
    assert parameter_summary(checkpoint.optimizer) == pytest.approx(expected["optimizer"], rel=1e-9)
    for params in checkpoint.params, exported.params, memot_jax.load(folder / "run").params:
        assert parameter_summary(params) == pytest.approx(expected["params"], rel=1e-9)
    assert_same_tracks(make.second_frame_tracks(exported), expected["tracks"])


@pytest.mark.parametrize("case", make_models.CASES)
@every_format
def test_tuned_frozen_detr_and_once_shipped_models_open_and_track_as_they_did(version, case):
    folder = FOLDER / f"format{version}" / "models"
    expected = json.loads((folder / f"{case}.json").read_text())
    trained = memot_jax.load(folder / case)
    assert parameter_summary(trained.params) == pytest.approx(expected["params"], rel=1e-9)
    assert_same_tracks(make_models.last_tracks(trained, make_models.frames_for(case)), expected["tracks"])
