"""`memot train` for the models of boxes, on a user's own labelled sequence.

Compiling takes most of the time. So the runs of MMTT+ differ only in settings that are not part of the compiled step,
and the later ones find it in JAX's cache.
"""

import re
import shutil
import subprocess
import sys

import jax
import numpy as np
import pytest
from flax.traverse_util import flatten_dict

import memot_jax
from data_pipelines.boxes.rollouts import Rollouts
from memot_jax.cli import main
from memot_jax.weights.loading import ship
from tests.folders import write_detected

SMALL_RUN = {
    "steps": 6,
    "steps_per_epoch": 2,
    "history_frames": 200,
    "save_every": 3,
    "accumulation": 1,
    "tracks_per_clip": 128,
}
FINE_TUNE = "--config.init.weights=mmtt-plus"

LOAD_A_BATCH_AS_ON_WINDOWS = """
import sys
from pathlib import Path
from unittest import mock

sys.modules["array_record"] = None
with mock.patch("platform.system", return_value="Windows"):
    import grain  # which imports array_record on every other system

import memot_jax.training.run
from data_pipelines.batching import Batching
from memot_jax.training.experiment import Experiment, read_config
from memot_jax.training.loaders.base import open_loader
from memot_jax.training.schedule import Schedule

config = read_config("mmtt")
config.data.root = sys.argv[1]
experiment = Experiment.from_config(config)
loader = open_loader(experiment, Path(sys.argv[1]))
loader.prepare()
(batch,) = loader.batches(range(1), Batching(2), Schedule(experiment.train, 1), None)
print(len(batch["boxes"]), "tensorflow_datasets" in sys.modules)
"""


def train_command(folder, workdir, config="mmtt_plus", **train_settings):
    return [
        "train",
        f"--config={config}",
        f"--workdir={folder / workdir}",
        f"--config.data.root={folder}/data",
        "--config.data.invented=0",
        *(f"--config.train.{name}={value}" for name, value in train_settings.items()),
    ]


def logged_losses(output):
    return [float(loss) for loss in re.findall(r"step \d+/\d+ +loss (\d+\.\d+)", output)]


def copy_without_checkpoint(workdir, destination, step):
    shutil.copytree(workdir, destination, ignore=shutil.ignore_patterns(str(step)))
    return destination


def scores_of(memot, workdir, data, out):
    memot("track", data, "--detections", "det/det.txt", "--model", workdir, "--out", out)
    return memot("evaluate", data, out, "--json")["combined"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A folder with data/, and with tuned/: the shipped model, fine-tuned on it for three epochs of two steps."""
    folder = tmp_path_factory.mktemp("boxes")
    write_detected(folder / "data" / "yard", frames=60)
    assert main([*train_command(folder, "tuned", **SMALL_RUN), FINE_TUNE]) == 0
    return folder


def test_fine_tuning_starts_from_the_shipped_weights_and_the_result_tracks(folder, memot):
    tuned = memot_jax.load(folder / "tuned")
    shipped = memot_jax.load("mmtt-plus")
    changes = jax.tree.map(lambda new, old: np.abs(np.subtract(new, old)).max(), tuned.params, shipped.params)
    assert 0 < max(jax.tree.leaves(changes)) < 0.02
    assert scores_of(memot, folder / "tuned", folder / "data", folder / "out")["IDF1"] == 100


def test_the_appearance_stage_changes_only_the_appearance_encoder(folder, memot):
    memot(*train_command(folder, "appearance", "mmtt_appearance", **SMALL_RUN, validate_every=0))
    trained = flatten_dict(memot_jax.load(folder / "appearance").params)
    shipped = flatten_dict(memot_jax.load("mmtt-plus").params)
    changed = {path for path in shipped if not np.array_equal(trained[path], shipped[path])}
    assert changed == {path for path in shipped if "appearance" in path}
    assert len(changed) == 6


def test_a_run_that_resumes_in_mid_epoch_on_other_threads_ends_with_the_same_weights(folder, memot, monkeypatch):
    files_read = []
    read = Rollouts.read

    def recording_read(path):
        files_read.append(path)
        return read(path)

    monkeypatch.setattr(Rollouts, "read", recording_read)
    workdir = copy_without_checkpoint(folder / "tuned", folder / "resumed", step=6)
    output = memot(*train_command(folder, "resumed", **SMALL_RUN), FINE_TUNE, "--config.data.threads=1")
    assert "Resuming at step 3" in output
    assert "validation  HOTA" in output
    assert files_read == [workdir / "histories" / f"{epoch}.npz" for epoch in range(3)]
    jax.tree.map(np.testing.assert_array_equal, memot_jax.load(workdir).params, memot_jax.load(folder / "tuned").params)


def test_a_run_in_the_shipped_form_is_the_same_model(folder):
    ship(folder / "tuned", folder / "shipped")
    tuned = memot_jax.load(folder / "tuned")
    shipped = memot_jax.load(folder / "shipped")
    assert tuned.model == shipped.model
    jax.tree.map(np.testing.assert_array_equal, tuned.params, shipped.params)


def test_training_mmtt_plus_from_random_weights_lowers_the_loss(folder, memot):
    settings = SMALL_RUN | {"steps": 40, "log_every": 10, "save_every": 40, "validate_every": 0}
    losses = logged_losses(memot(*train_command(folder, "scratch", **settings)))
    assert losses[-1] < 0.7 * losses[1]  # the means of the last and of the first ten steps; losses[0] is one step's


def test_training_mmtt_lowers_the_loss_and_uses_a_users_features(memot, tmp_path):
    sequence = write_detected(tmp_path / "data" / "yard", frames=60)
    np.save(sequence / "det" / "det.npy", np.repeat(np.eye(2), 60, axis=0))
    settings = {"steps": 300, "clips_per_device": 2, "learning_rate": 5e-4, "log_every": 50, "save_every": 150}
    command = train_command(tmp_path, "run", "mmtt", **settings)
    assert "size 2, but config.model.feature_size is 256" in memot(*command, fails=True)
    assert "another kind of model" in memot(*command, FINE_TUNE, fails=True)

    losses = logged_losses(memot(*command, "--config.model.feature_size=2"))
    assert losses[-1] < 0.85 * losses[1]  # the means of the last and of the first fifty steps
    halfway = memot_jax.load(copy_without_checkpoint(tmp_path / "run", tmp_path / "halfway", step=300))
    final = memot_jax.load(tmp_path / "run")
    change = np.subtract(final.params["projection"]["kernel"], halfway.params["projection"]["kernel"])
    assert (np.abs(change[:2]).mean(axis=1) > 1e-3).all()  # features of zero would leave these two rows unchanged
    assert scores_of(memot, tmp_path / "run", sequence, tmp_path / "out")["DetA"] > 50


def test_loading_boxes_needs_neither_array_record_nor_tfds(tmp_path):
    write_detected(tmp_path / "yard")
    command = sys.executable, "-c", LOAD_A_BATCH_AS_ON_WINDOWS, tmp_path
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.stdout == "2 False\n", result.stderr
