"""A tiny training run on a folder of sequences, and what it logs."""

from tensorboardX.proto.event_pb2 import Event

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
    config.train.update(max_clip_length=2, log_every=1, save_every=2, validate_every=4)
    return config
"""


def write_experiment(folder):
    """Five steps, whose clips grow after the third. Half the frames hold two objects, and the rest one."""
    write_sequence(folder / "data" / "yard", walker() + walker(3, identity=2, kind=2, top=18))
    (folder / "config.py").write_text(CONFIG.format(folder=folder))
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
