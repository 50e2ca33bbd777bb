"""`memot train`, on a small folder of sequences."""

import json
import shutil

import jax
import numpy as np
import pytest
from tensorboardX.proto.event_pb2 import Event

import memot_jax
from memot_jax.cli import main
from tests.folders import walker, write_sequence

CONFIG = """
import dataclasses
from memot_jax.training.experiment import default_config
from tests import tiny

def get_config():
    config = default_config()
    config.model.update(dataclasses.asdict(tiny.CONFIG))
    config.init.weights = "random"
    config.data.root, config.data.cache, config.data.validation_span = "{folder}/data", "{folder}/cache", (0.5, 1.0)
    config.train.update(steps=5, steps_per_epoch=1, clip_growth_epochs=3, first_clip_length=1, clip_growth=1)
    config.train.update(log_every=1, save_every=2, validate_every=4)
    return config
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A folder with data, a config, and a finished run of five steps whose clips grow after the third."""
    folder = tmp_path_factory.mktemp("training")
    write_sequence(folder / "data" / "yard", walker() + walker(identity=2, kind=2, top=18))
    (folder / "config.py").write_text(CONFIG.format(folder=folder))
    assert main(["train", f"--config={folder}/config.py", f"--workdir={folder}/whole"]) == 0
    return folder


def logged(workdir):
    """The TensorBoard scalars. Each record is a length, a checksum, an event and another checksum."""
    scalars = {}
    for file in sorted((workdir / "tensorboard").iterdir()):
        data = file.read_bytes()
        while data:
            size = int.from_bytes(data[:8], "little")
            event, data = Event.FromString(data[12 : 12 + size]), data[16 + size :]
            for value in event.summary.value:
                scalars.setdefault(value.tag, {})[event.step] = value.simple_value
    return scalars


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
