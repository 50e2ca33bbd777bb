"""MeMOT on MOT20, with no extra data.

    python -m memot_jax.train --config=configs/mot20.py --config.data.root=data/MOT20

The paper reports HOTA 54.1, MOTA 63.7 and IDF1 66.1 on the test set.
"""

from ml_collections import ConfigDict

from memot_jax.training.experiment import read_config


def get_config() -> ConfigDict:
    """MOT17's config, with twice the slots for the crowds and a shorter memory."""
    config = read_config("mot17")
    config.data.root, config.data.crowdhuman = "data/MOT20", ""
    config.model.capacity = 600
    config.model.long_term = config.train.max_clip_length = 20
    return config
