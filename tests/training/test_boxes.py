"""`memot train` for the models of boxes, on a user's own labelled sequence."""

import shutil

import jax
import numpy as np
import pytest

import memot_jax
from memot_jax.cli import main
from memot_jax.weights.loading import ship
from tests.folders import write_detected

SMALL = "steps=6 steps_per_epoch=2 history_frames=200 save_every=3 accumulation=1 tracks_per_clip=128"


def command(folder, name, config="mmtt_plus", settings=SMALL):
    options = [f"--config.train.{setting}" for setting in settings.split()]
    data = f"--config.data.root={folder}/data", "--config.data.invented=0"
    return ["train", f"--config={config}", f"--workdir={folder / name}", *data, *options]


TUNE = "--config.init.weights=mmtt-plus"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A folder with data, and the shipped model fine-tuned on it for three epochs of two steps."""
    folder = tmp_path_factory.mktemp("boxes")
    write_detected(folder / "data" / "yard", frames=60)
    assert main([*command(folder, "whole"), TUNE]) == 0
    return folder


def test_fine_tuning_starts_from_the_shipped_weights_and_the_result_tracks(run, memot):
    leaves = (jax.tree.leaves(memot_jax.load(name).params) for name in (run / "whole", "mmtt-plus"))
    assert 0 < max(np.abs(a - b).max() for a, b in zip(*leaves, strict=True)) < 0.02
    memot("track", run / "data", "--detections", "det/det.txt", "--model", run / "whole", "--out", run / "out")
    assert memot("evaluate", run / "data", run / "out", "--json")["combined"]["IDF1"] == 100


def test_a_run_that_resumes_in_mid_epoch_on_other_threads_ends_with_the_same_weights(run, memot):
    shutil.copytree(run / "whole", run / "resumed", ignore=shutil.ignore_patterns("6"))
    output = memot(*command(run, "resumed"), TUNE, "--config.data.threads=1")
    assert "Resuming at step 3" in output
    assert "validation  HOTA" in output
    jax.tree.map(np.testing.assert_array_equal, *(memot_jax.load(run / name).params for name in ("resumed", "whole")))


def test_a_run_in_the_shipped_form_is_the_same_model(run):
    ship(run / "whole", run / "shipped")
    whole, shipped = (memot_jax.load(run / name) for name in ("whole", "shipped"))
    assert whole.model == shipped.model
    jax.tree.map(np.testing.assert_array_equal, whole.params, shipped.params)


def test_mmtt_learns_from_a_users_features(memot, tmp_path):
    sequence = write_detected(tmp_path / "data" / "yard", frames=60)
    np.save(sequence / "det" / "det.npy", np.repeat(np.eye(2), 60, axis=0))
    words = command(tmp_path, "run", "mmtt", "steps=20 clips_per_device=2 learning_rate=3e-3")
    assert "size 2, but config.model.feature_size is 256" in memot(*words, fails=True)
    assert "another kind of model" in memot(*words, TUNE, fails=True)
    memot(*words, "--config.model.feature_size=2")
    trained = memot_jax.load(tmp_path / "run")
    moved = (
        trained.params["projection"]["kernel"] - jax.jit(trained.model.init)(jax.random.key(0))["projection"]["kernel"]
    )
    assert (np.abs(moved[:2]).mean(axis=1) > 1e-3).all()  # features of zero would leave their rows where they were
    memot("track", sequence, "--detections", "det/det.txt", "--model", tmp_path / "run", "--out", tmp_path / "out")
    assert memot("evaluate", sequence, tmp_path / "out", "--json")["combined"]["DetA"] > 50
