"""`memot train`, on a small folder of sequences."""

import json
import re
import shutil

import jax
import numpy as np
import pytest

import memot_jax
from memot_jax.cli import main
from memot_jax.training.loaders.base import ImageLoader
from memot_jax.weights import workdir
from tests.training.runs import logged, write_experiment


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A folder with data, a config, and a finished run of five steps whose clips grow after the third."""
    folder = write_experiment(tmp_path_factory.mktemp("training"))
    assert main(["train", f"--config={folder}/config.py", f"--workdir={folder}/whole"]) == 0
    return folder


def test_a_run_logs_its_losses_its_curriculum_and_validation_hota_and_keeps_two_checkpoints(run):
    scalars = logged(run / "whole")
    assert scalars["clip_length"] == {1: 1, 2: 1, 3: 1, 4: 2, 5: 2}
    parts = sum(scalars[f"loss/{name}"][5] for name in ("objectness", "uniqueness", "box", "detection"))
    assert scalars["loss"][5] == pytest.approx(parts)
    assert list(scalars["validation/HOTA"]) == [4, 5]
    assert sorted(path.name for path in (run / "whole" / "checkpoints").iterdir()) == ["4", "5"]


def test_a_resumed_run_ends_with_the_same_weights(run, memot):
    shutil.copytree(run / "whole", run / "resumed", ignore=shutil.ignore_patterns("5"))
    earlier = memot_jax.load(run / "resumed").params
    assert "Resuming at step 4" in memot("train", "--config", run / "config.py", "--workdir", run / "resumed")
    resumed, whole = (memot_jax.load(run / name).params for name in ("resumed", "whole"))
    jax.tree.map(np.testing.assert_array_equal, resumed, whole)
    assert (earlier["first_dmat"] != whole["first_dmat"]).any()


def train(run, name, *options):
    return "train", f"--config={run}/config.py", f"--workdir={run / name}", *options


def test_the_step_compiles_once_for_each_length_and_the_best_validation_is_kept(run, memot, monkeypatch, caplog):
    scores = (dict.fromkeys(["HOTA", "DetA", "AssA", "MOTA", "IDF1"], x) for x in (10, 30, 20, 30, 5, 25))
    monkeypatch.setattr(ImageLoader, "validate", lambda *_: next(scores))
    with jax.log_compiles():
        output = memot(*train(run, "graded", "--config.train.validate_every=1"))
    assert caplog.text.count("Compiling jit(_step)") == 2
    assert "Step 2 validated best, at HOTA 30.0" in output
    memot(*train(run, "graded", "--config.train.steps=6"))
    assert workdir.steps(run / "graded" / "best") == [2]
    assert memot_jax.load(run / "graded" / "best").model == memot_jax.load(run / "graded").model


def test_non_finite_steps_reach_no_checkpoint_and_ten_stop_the_run_with_the_clip_named(run, capsys, monkeypatch):
    shutil.copytree(run / "whole", run / "poisoned")
    batches = ImageLoader.batches
    monkeypatch.setattr(ImageLoader, "batches", lambda *x: (b | {"boxes": b["boxes"] * np.nan} for b in batches(*x)))
    assert main(train(run, "poisoned", "--config.train.steps=99", "--config.train.validate_every=0")) == 1
    last = capsys.readouterr().err.splitlines()[-1]
    assert re.search(r"steps 6 to 15 were not finite, the last on \S+yard/img1/0+\d.jpg to \S+\d.jpg", last)
    assert workdir.latest_step(run / "poisoned") == 14
    jax.tree.map(np.testing.assert_array_equal, *(memot_jax.load(run / name).params for name in ("poisoned", "whole")))


def test_edited_labels_are_noticed_on_resuming(run, memot):
    shutil.copytree(run / "whole", run / "edited")
    file = run / "data/yard/gt/gt.txt"
    labels = file.read_text()
    file.write_text(labels.replace(",8,12,", ",9,12,", 1))
    try:
        assert "labels have been edited" in memot(*train(run, "edited", "--config.train.steps=6"))
    finally:
        file.write_text(labels)


def test_a_checkpoint_that_lost_files_gives_way_to_the_one_before(run, memot):
    shutil.copytree(run / "whole", run / "synced")
    shutil.rmtree(run / "synced/checkpoints/5/optimizer/ocdbt.process_0")
    assert "Resuming at step 4" in memot(*train(run, "synced"))
    jax.tree.map(np.testing.assert_array_equal, *(memot_jax.load(run / name).params for name in ("synced", "whole")))


def test_a_dry_run_sizes_the_longest_clip_and_writes_no_workdir(run, memot):
    output = memot(*train(run, "dry", "--dry-run"))
    assert "clips of 2 frame(s)" in output
    weights = sum(x.nbytes for x in jax.tree.leaves(memot_jax.load(run / "whole").params))
    assert float(re.search(r"needs (\S+) GB", output)[1]) * 1e9 > 4 * weights  # with their gradient and Adam's two
    assert not (run / "dry").exists()


def test_a_workdir_with_another_config_is_refused_and_left_as_it_was(run, memot):
    saved, command = (run / "whole" / "config.json").read_text(), ["train", "--config", run / "config.py"]
    line = memot(*command, "--workdir", run / "whole", "--config.train.learning_rate", "0.1", fails=True)
    assert "train.learning_rate was 0.0002" in line
    assert "already trained" in memot(*command, "--workdir", run / "whole")
    assert (run / "whole" / "config.json").read_text() == saved


def test_somebody_elses_config_json_is_never_overwritten(run, memot, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "resnet"}))
    assert "not a memot-jax config" in memot("train", "--config", run / "config.py", "--workdir", tmp_path, fails=True)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--config.data.root=nowhere"], "--config.data.root=DIR"),
        ([], "train without it: --config.data.crowdhuman="),
        (["--config.data.crowdhuman="], "--config.init.weights=microsoft/resnet-50"),
        (["--steps=3"], "expected --config.NAME=VALUE"),
        (["--hosts=2"], "--coordinator ADDRESS:PORT, --hosts N and --host I together"),
    ],
)
def test_what_is_missing_is_named_with_its_option_before_anything_is_written(
    run, memot, monkeypatch, tmp_path, options, cause
):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.chdir(tmp_path)
    data = f"--config.data.root={run}/data", "--config.model.classes=person,car", f"--config.data.cache={run}/cache"
    assert cause in memot("train", "--config=mot17", *data, *options, fails=True)
    assert not (tmp_path / "runs").exists()
