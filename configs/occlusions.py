"""The demo's model on scenes with wider pillars, with the paper's 24 frames of memory: a base for ablations on a CPU.

    python -m memot_jax.train --config=configs/occlusions.py

docs/ablations.md has the command that varies it.
"""

from ml_collections import ConfigDict

from memot_jax.training.experiment import read_config


def get_config() -> ConfigDict:
    """Clips are long enough to hold a whole occlusion."""
    config = read_config("synthetic")
    model, train = config.model, config.train
    model.long_term = model.keep = train.first_clip_length = train.max_clip_length = 24
    model.loss.drop_rate = 0.02  # at 0.1 a frame, few tracks would live through an occlusion
    config.data.widest_pillar, config.data.max_interval = 52.0, 2
    train.clips_per_device, train.validate_every = 1, 0
    return config
