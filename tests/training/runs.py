"""A five-step training run on one small sequence, and a reader for its TensorBoard log."""

import struct

from tensorboardX.proto.event_pb2 import Event

from tests.folders import walker, write_sequence

_CONFIG_TEMPLATE = """
import dataclasses
from memot_jax.training.experiment import default_config
from tests import tiny

def get_config():
    config = default_config("{architecture}")
    if config.architecture == "memot":
        config.model.update(dataclasses.asdict(tiny.CONFIG))
    config.init.weights = "random"
    config.data.update(root="{folder}/data", cache="{folder}/cache", validation_span=(0.5, 1.0))
    config.train.update(steps=5, steps_per_epoch=1, log_every=1, save_every=2, validate_every=4)
    config.train.update(first_clip_length=1, clip_growth=1, clip_growth_epochs=3, max_clip_length=2)
    return config
"""

# A TFRecord is a header with the data's length and a checksum, then the data, then another checksum.
_RECORD_HEADER = struct.Struct("<QI")
_RECORD_FOOTER_BYTES = 4


def write_experiment(folder, architecture="memot"):
    """Writes data/ and config.py. Clips grow after step 3. Three frames have two objects, and three have one."""
    write_sequence(folder / "data" / "yard", walker() + walker(3, identity=2, class_id=2, top=18))
    (folder / "config.py").write_text(_CONFIG_TEMPLATE.format(folder=folder, architecture=architecture))
    return folder


def train_command(folder, name, *options):
    """Returns the arguments that train the experiment in `folder`, with `folder / name` as the workdir."""
    return ["train", f"--config={folder}/config.py", f"--workdir={folder / name}", *options]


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
