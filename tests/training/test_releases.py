"""A run that an earlier release started must resume with the same command, although the packaged configs change."""

import json
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest

import memot_jax
from memot_jax.training import experiment
from memot_jax.weights import workdir
from tests.fixtures.make_models import FOLDER
from tests.folders import write_detected
from tests.training.runs import toy_model, write_experiment

_OLD_MEMOT = FOLDER / "format1/memot"
_KEPT = "keeps its own settings"
_OLD_COMMAND = "train", "--config=configs/toy.py", "--workdir=run"


@pytest.fixture
def upgraded(tmp_path, monkeypatch, memot):
    """Makes the current folder one with run/, which a release started, and the next release's configs/toy.py."""
    config_file = write_experiment(tmp_path, "toy") / "configs/toy.py"
    config_file.parent.mkdir()
    (tmp_path / "config.py").rename(config_file)
    monkeypatch.setattr(experiment, "_CONFIGS", config_file.parent)
    monkeypatch.chdir(tmp_path)
    with toy_model():
        with monkeypatch.context() as patch:
            patch.setattr("memot_jax.training.resuming.__version__", "0.0.1")
            memot(*_OLD_COMMAND, "--config.train.steps=1")
        changes = "config.model.hidden = 8\n    config.train.learning_rate = 0.5\n    return config"
        config_file.write_text(config_file.read_text().replace("return config", changes))
        yield


@pytest.mark.usefixtures("upgraded")
def test_a_run_of_another_release_keeps_its_settings_on_every_resume(memot):
    output = memot(*_OLD_COMMAND, "--config.train.steps=2")
    assert f"{_KEPT} in place of configs/toy.py's: model.hidden, train.learning_rate." in output
    assert _KEPT in memot("train", "--config=toy", "--workdir=run", "--config.train.steps=3")
    assert workdir.latest_step(Path("run")) == 3
    assert json.loads(Path("run/config.json").read_text())["train"]["learning_rate"] == 2e-4


@pytest.mark.usefixtures("upgraded")
def test_a_conflicting_override_an_edited_config_and_a_change_within_a_release_are_refused(memot, monkeypatch):
    assert "train.seed was 0" in memot(*_OLD_COMMAND, "--config.train.seed=1", fails=True)

    Path("toy.py").write_text(Path("configs/toy.py").read_text().replace("0.5\n", "0.25\n"))
    assert "model.hidden was 512" in memot("train", "--config=toy.py", "--workdir=run", fails=True)

    monkeypatch.setattr("memot_jax.training.resuming.__version__", "0.0.1")
    assert "--config=run/config.json" in memot(*_OLD_COMMAND, fails=True)
    assert "already trained to step 1" in memot("train", "--config=run/config.json")


@pytest.mark.slow
def test_a_memot_run_of_release_0_1_0_trains_on_and_its_export_tracks(memot, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(_OLD_MEMOT / "run", "run")
    write_detected(Path("data/yard"), frames=12, images=True)

    # This is the command that wrote the run, but for its last option.
    saved_model = json.loads(Path("run/config.json").read_text())["model"]
    model_options = [f"--config.model.{name}={value}" for name, value in experiment.flatten(saved_model)]
    options = (
        "--config=mot17 --workdir=run --config.data.root=data --config.data.crowdhuman= --config.data.cache=cache "
        "--config.init.weights=random --config.train.validate_every=0 --config.train.steps=3"
    )
    output = memot("train", *model_options, *options.split())
    assert "Resuming at step 2" in output
    assert "labels have been edited" not in output
    params_before = memot_jax.load(_OLD_MEMOT / "run").params
    changes = jax.tree.map(lambda new, old: np.abs(new - old).max(), memot_jax.load("run").params, params_before)
    assert 0 < max(jax.tree.leaves(changes)) < 1e-3  # One step of Adam moves a weight by about 2e-4 at most.

    memot("track", "data/yard", "--model", _OLD_MEMOT / "export", "--out", "out")
    assert Path("out/yard.txt").read_text()
