"""What earlier releases wrote must open, whole, and track as it did."""

import json
from pathlib import Path

import jax
import numpy as np
import pytest

import memot_jax
from memot_jax.models.registry import MODELS
from memot_jax.weights.trained import FORMAT_VERSION
from tests.fixtures import make


@pytest.mark.parametrize("name", ["mmtt-plus", "memot-detr"])
def test_a_shipped_model_has_just_the_parameters_that_todays_code_reads(name):
    trained = memot_jax.load(name)
    expected = jax.eval_shape(trained.model.init, jax.random.key(0))
    assert jax.tree.map(np.shape, trained.params) == jax.tree.map(np.shape, expected)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_saved_run_and_its_export_still_open(version, name):
    folder = Path(make.__file__).parent / f"format{version}" / name
    expected = json.loads((folder / "expected.json").read_text())
    state, exported = make.saved_state(folder / "run"), memot_jax.load(folder / "export")
    assert make.size(state.optimizer) == pytest.approx(expected["optimizer"], rel=1e-9)
    for params in state.params, exported.params, memot_jax.load(folder / "run").params:
        assert make.size(params) == pytest.approx(expected["params"], rel=1e-9)
    assert expected["tracks"]
    np.testing.assert_allclose(make.tracks(exported), expected["tracks"], rtol=1e-4, atol=1e-4)
