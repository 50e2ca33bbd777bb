"""The model of synthetic.py with longer occlusions, and the paper's 24 frames of memory.

    python -m memot_jax.train --config=configs/occlusions.py

Cost: about six minutes on one CPU core.
Score: HOTA 76.6, MOTA 82.5 and IDF1 85.6 on 60 test scenes, as the mean of two seeds. Position alone solves most
of these scenes, so exchanges.py is the better test of the memory.
"""

from ml_collections import ConfigDict

from memot_jax.training.experiment import read_config


def get_config() -> ConfigDict:
    """Returns the synthetic config, with wider pillars and with clips that are long enough to span an occlusion."""
    config = read_config("synthetic")

    model = config.model
    model.long_term = 24
    model.keep = 24
    model.loss.drop_rate = 0.02  # At the default of 0.1 a frame, few tracks would survive an occlusion.

    data = config.data
    data.widest_pillar = 52.0
    data.max_interval = 2

    train = config.train
    train.first_clip_length = model.long_term
    train.max_clip_length = model.long_term
    train.clips_per_device = 1
    train.validate_every = 0
    return config
