"""MeMOT on MOT20, with no extra data.

    python -m memot_jax.train --config=configs/mot20.py --config.data.root=data/MOT20

Cost: the paper trains for 200 epochs on eight A100s.
Score: the paper reports HOTA 54.1, MOTA 63.7 and IDF1 66.1 on the test set. That has not been reproduced with this
code.
"""

from ml_collections import ConfigDict

from memot_jax.training.experiment import read_config


def get_config() -> ConfigDict:
    """Returns MOT17's config, with twice the track slots for the crowds, and a shorter memory."""
    config = read_config("mot17")
    config.model.capacity = 600
    config.model.long_term = 20
    config.data.root = "data/MOT20"
    config.data.crowdhuman = ""
    config.train.max_clip_length = config.model.long_term
    return config
