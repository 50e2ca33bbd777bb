"""A five-step training run on one small sequence, the processes that run it, and a reader for its log."""

import contextlib
import os
import socket
import struct
import subprocess
import sys

import pytest
from tensorboardX.proto.event_pb2 import Event

from memot_jax.models.registry import MODELS
from memot_jax.training.loaders.base import ImageLoader
from tests.folders import walker, write_sequence
from tests.training.toy_model import ToyConfig, ToyModel

_CONFIG_TEMPLATE = """
import dataclasses
from memot_jax.models.registry import MODELS
from memot_jax.training.experiment import default_config
from tests import tiny
from tests.training.toy_model import ToyConfig, ToyModel

def get_config():
    if "{architecture}" == "toy":
        MODELS["toy"] = ToyModel, ToyConfig  # for a process of its own
    config = default_config("{architecture}")
    if config.architecture == "memot":
        config.model.update(dataclasses.asdict(tiny.CONFIG))
    config.init.weights = "random"
    config.data.update(root="{folder}/data", cache="{folder}/cache")
    config.data.update(validation_root="{folder}/held_out", validation_span=(0.5, 1.0))
    config.train.update(steps=5, steps_per_epoch=1, log_every=1, save_every=2, validate_every=4)
    config.train.update(first_clip_length=1, clip_growth=1, clip_growth_epochs=3, max_clip_length=2)
    return config
"""

# A TFRecord is a header with the data's length and a checksum, then the data, then another checksum.
_RECORD_HEADER = struct.Struct("<QI")
_RECORD_FOOTER_BYTES = 4
_TIMEOUT_SECONDS = 400


def write_experiment(folder, architecture="memot"):
    """Writes data/, held_out/ and config.py. Clips grow after step 3. Half the frames have a second object."""
    for split in "data", "held_out":
        write_sequence(folder / split / "yard", walker() + walker(3, identity=2, class_id=2, top=18))
    (folder / "config.py").write_text(_CONFIG_TEMPLATE.format(folder=folder, architecture=architecture))
    return folder


def train_command(folder, name, *options):
    """Returns the arguments that train the experiment in `folder`, with `folder / name` as the workdir."""
    return ["train", f"--config={folder}/config.py", f"--workdir={folder / name}", *options]


def scores_of(value):
    return dict.fromkeys(["HOTA", "DetA", "AssA", "MOTA", "IDF1"], value)


@contextlib.contextmanager
def toy_model():
    """Within the block, the architecture "toy" exists. It cannot track, so every validation scores 50."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(MODELS, "toy", (ToyModel, ToyConfig))
        patch.setattr(ImageLoader, "validate", lambda *_: scores_of(50))
        yield


def start(arguments, fault=(), devices=1, environment=None):
    """Starts `memot` in a process. `fault` holds the first three arguments of `tests.training.faults`."""
    module = ["tests.training.faults", *map(str, fault)] if fault else ["memot_jax"]
    jax_settings = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)}
    return subprocess.Popen(
        [sys.executable, "-m", *module, *arguments],
        env=os.environ | jax_settings | (environment or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def finish(*processes, status=0, allow_tracebacks=False):
    """Waits for processes, checks that each exits with `status`, and returns the first one's output."""
    try:
        outputs = [process.communicate(timeout=_TIMEOUT_SECONDS)[0] for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [status] * len(processes), outputs
    if not allow_tracebacks:
        assert "Traceback" not in "".join(outputs), outputs
    return outputs[0]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def logged_scalars(workdir):
    """Returns the TensorBoard scalars, by name and then by step."""
    scalars = {}
    for path in sorted((workdir / "tensorboard").iterdir()):
        for event in _read_events(path):
            for value in event.summary.value:
                scalars.setdefault(value.tag, {})[event.step] = value.simple_value
    return scalars


def _read_events(path):
    with path.open("rb") as file:
        while header := file.read(_RECORD_HEADER.size):
            length, _ = _RECORD_HEADER.unpack(header)
            yield Event.FromString(file.read(length))
            file.read(_RECORD_FOOTER_BYTES)
