"""Tests of `memot train`. They train a toy model, as the trainer treats every model alike."""

import json
import re
import shutil
import subprocess
import sys
import types

import jax
import numpy as np
import pytest

import memot_jax
from memot_jax.cli import main
from memot_jax.cli import train as train_module
from memot_jax.training.loaders.base import ImageLoader
from memot_jax.weights import workdir
from tests.training.runs import logged_scalars, scores_of, toy_model, train_command, write_experiment


def assert_same_weights(first_workdir, second_workdir):
    first_params = memot_jax.load(first_workdir).params
    second_params = memot_jax.load(second_workdir).params
    jax.tree.map(np.testing.assert_array_equal, first_params, second_params)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A folder with data, the toy model's config, and a workdir named `finished` that has run all five steps."""
    with toy_model():
        folder = write_experiment(tmp_path_factory.mktemp("training"), "toy")
        assert main(train_command(folder, "finished")) == 0
        yield folder


def test_a_run_logs_its_losses_clip_lengths_and_validation_scores(folder):
    scalars = logged_scalars(folder / "finished")
    assert scalars["clip_length"] == {1: 1, 2: 1, 3: 1, 4: 2, 5: 2}
    assert scalars["loss"][5] == pytest.approx(scalars["loss/l1"][5] + scalars["loss/l2"][5])
    assert scalars["validation/HOTA"] == {4: 50, 5: 50}


def test_a_run_keeps_two_checkpoints_and_leaves_no_lock_file(folder):
    assert sorted(path.name for path in (folder / "finished/checkpoints").iterdir()) == ["4", "5"]
    names = sorted(path.name for path in (folder / "finished").iterdir())
    assert names == ["best", "checkpoints", "config.json", "progress.json", "tensorboard"]


def test_a_resumed_run_ends_with_the_same_weights(folder, memot):
    shutil.copytree(folder / "finished", folder / "resumed", ignore=shutil.ignore_patterns("5"))
    earlier_params = memot_jax.load(folder / "resumed").params
    assert "Resuming at step 4" in memot(*train_command(folder, "resumed"))
    assert_same_weights(folder / "resumed", folder / "finished")
    assert (earlier_params["output"] != memot_jax.load(folder / "resumed").params["output"]).any()


def test_the_step_is_compiled_once_for_each_clip_length(folder, memot, caplog):
    with jax.log_compiles():
        memot(*train_command(folder, "compiled"))
    assert caplog.text.count("Compiling jit(_train_step)") == 2


def test_the_checkpoint_with_the_best_validation_score_is_kept_across_a_resume(folder, memot, monkeypatch):
    scores = map(scores_of, [10, 30, 20, 30, 5, 25])
    monkeypatch.setattr(ImageLoader, "validate", lambda *_: next(scores))
    output = memot(*train_command(folder, "scored", "--config.train.validate_every=1"))
    assert "Step 2 validated best, at HOTA 30.0" in output

    memot(*train_command(folder, "scored", "--config.train.steps=6"))
    assert workdir.steps(folder / "scored/best") == [2]
    assert memot_jax.load(folder / "scored/best").model == memot_jax.load(folder / "scored").model


def test_no_best_is_kept_or_recommended_if_the_validation_frames_are_trained_on(folder, memot, monkeypatch):
    scores = map(scores_of, [30, 20])
    monkeypatch.setattr(ImageLoader, "validate", lambda *_: next(scores))
    output = memot(*train_command(folder, "overlapping", "--config.data.validation_root="))
    assert "no best/ is kept" in output
    assert "validated best" not in output
    assert "the best so far" not in output
    assert not (folder / "overlapping/best").exists()
    assert logged_scalars(folder / "overlapping")["validation/HOTA"] == {4: 30, 5: 20}


def test_non_finite_steps_change_no_weights_and_ten_stop_the_run_with_the_clip_named(folder, capsys, monkeypatch):
    original_batches = ImageLoader.batches

    def batches_with_nan(*args):
        for batch in original_batches(*args):
            yield batch | {"boxes": batch["boxes"] * np.nan}

    monkeypatch.setattr(ImageLoader, "batches", batches_with_nan)
    shutil.copytree(folder / "finished", folder / "nan")
    assert main(train_command(folder, "nan", "--config.train.steps=99", "--config.train.validate_every=0")) == 1
    last_line = capsys.readouterr().err.splitlines()[-1]
    assert re.search(r"steps 6 to 15 were not finite, the last on \S+yard/img1/0+\d.jpg to \S+\d.jpg", last_line)
    assert workdir.latest_step(folder / "nan") == 14
    assert_same_weights(folder / "nan", folder / "finished")


def test_edited_labels_are_noticed_on_resuming(folder, memot):
    shutil.copytree(folder / "finished", folder / "edited")
    label_file = folder / "data/yard/gt/gt.txt"
    labels = label_file.read_text()
    label_file.write_text(labels.replace(",8,12,", ",9,12,", 1))
    try:
        assert "labels have been edited" in memot(*train_command(folder, "edited", "--config.train.steps=6"))
    finally:
        label_file.write_text(labels)


def test_a_finished_run_whose_last_checkpoint_lost_files_is_redone_from_the_one_before(folder, memot):
    shutil.copytree(folder / "finished", folder / "damaged")
    shutil.rmtree(folder / "damaged/checkpoints/5/optimizer/ocdbt.process_0")
    assert "Resuming at step 4" in memot(*train_command(folder, "damaged"))
    assert_same_weights(folder / "damaged", folder / "finished")
    assert "already trained to step 5" in memot(*train_command(folder, "damaged"))


def test_a_save_removes_the_partial_checkpoint_of_a_killed_run(folder, memot):
    shutil.copytree(folder / "finished", folder / "killed")
    checkpoints = folder / "killed/checkpoints"
    (checkpoints / "7.orbax-checkpoint-tmp/params").mkdir(parents=True)
    memot(*train_command(folder, "killed", "--config.train.steps=6"))
    assert sorted(path.name for path in checkpoints.iterdir()) == ["5", "6"]


def test_a_second_run_in_a_busy_workdir_is_refused_and_changes_nothing(folder, memot, monkeypatch):
    original_prepare = ImageLoader.prepare
    refusals = []

    def start_a_second_run(loader):
        monkeypatch.setattr(ImageLoader, "prepare", original_prepare)
        refusals.append(memot(*train_command(folder, "busy", "--config.train.seed=2"), fails=True))
        return original_prepare(loader)

    # The first run has not written its config yet, so only the lock can refuse the second.
    monkeypatch.setattr(ImageLoader, "prepare", start_a_second_run)
    memot(*train_command(folder, "busy"))
    assert f"another run is training in {folder / 'busy'}" in refusals[0]
    assert json.loads((folder / "busy/config.json").read_text())["train"]["seed"] == 0
    assert_same_weights(folder / "busy", folder / "finished")


def test_a_dry_run_measures_the_longest_clip_and_makes_no_workdir(folder, memot):
    output = memot(*train_command(folder, "dry", "--dry-run"))
    assert "clips of 2 frame(s)" in output
    needed_bytes = float(re.search(r"needs (\S+) GB", output)[1]) * 1e9
    weight_bytes = sum(array.nbytes for array in jax.tree.leaves(memot_jax.load(folder / "finished").params))
    assert needed_bytes > 4 * weight_bytes  # the weights, their gradient and Adam's two moments
    assert not (folder / "dry").exists()


def test_a_workdir_with_another_config_is_refused_and_left_unchanged(folder, memot):
    config_file = folder / "finished/config.json"
    saved_config = config_file.read_text()
    message = memot(*train_command(folder, "finished", "--config.train.learning_rate", "0.1"), fails=True)
    assert "train.learning_rate was 0.0002" in message
    assert "already trained" in memot(*train_command(folder, "finished"))
    assert config_file.read_text() == saved_config


def test_another_programs_config_json_is_not_overwritten(folder, memot):
    config_file = folder / "foreign/config.json"
    config_file.parent.mkdir()
    config_file.write_text('{"model_type": "resnet"}')
    assert "not a memot-jax config" in memot(*train_command(folder, "foreign"), fails=True)
    assert config_file.read_text() == '{"model_type": "resnet"}'


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        (["--config.data.root=nowhere"], "--config.data.root=DIR"),
        ([], "train without it: --config.data.crowdhuman="),
        (["--config.data.crowdhuman="], "--config.init.weights=microsoft/resnet-50"),
        (["--config.data.cache=gs://bucket/cache"], "config.data.cache must be a local path"),
        (["--config=settings.json"], "the config.json in a workdir"),
        (["--steps=3"], "expected --config.NAME=VALUE"),
        (["--hosts=2"], "--coordinator ADDRESS:PORT, --hosts N and --host I together"),
    ],
)
def test_a_refusal_names_the_option_to_change_and_leaves_no_workdir(
    folder, memot, monkeypatch, tmp_path, options, advice
):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.chdir(tmp_path)
    data_options = [
        f"--config.data.root={folder}/data",
        f"--config.data.cache={folder}/cache",
        "--config.model.classes=person,car",
    ]
    assert advice in memot("train", "--config=mot17", *data_options, *options, fails=True)
    assert not (tmp_path / "runs").exists()


def test_the_train_module_without_the_train_extra_says_what_to_install_in_one_line(tmp_path):
    code = "import runpy, sys; sys.modules['grain'] = None; runpy.run_module('memot_jax.train', run_name='__main__')"
    command = [sys.executable, "-c", code, "--config=synthetic", f"--workdir={tmp_path / 'run'}"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 1
    (message,) = result.stderr.splitlines()
    assert 'pip install "memot-jax[train]", or pip install ".[train]" in a clone' in message


@pytest.mark.parametrize(("version", "is_too_new"), [((3, 14, 2), False), ((3, 15, 0), True)])
def test_a_python_that_grain_has_no_build_for_is_named_as_the_cause(memot, monkeypatch, version, is_too_new):
    monkeypatch.setitem(sys.modules, "grain", None)
    monkeypatch.setattr(train_module, "sys", types.SimpleNamespace(version_info=version, platform=sys.platform))
    message = memot("train", "--config=synthetic", fails=True)
    assert ("needs Python 3.14" in message) == is_too_new
    assert 'pip install "memot-jax[train]"' in message
