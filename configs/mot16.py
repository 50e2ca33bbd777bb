"""MeMOT on MOT16 and CrowdHuman's validation set, with the settings of mot17.py.

    python -m memot_jax.train --config=configs/mot16.py \
        --config.data.root=data/MOT16 --config.data.crowdhuman=data/CrowdHuman

Cost: the paper trains for 200 epochs on eight A100s.
Score: the paper reports HOTA 57.4, MOTA 72.6 and IDF1 69.7 on the test set. That has not been reproduced with this
code.
"""

from ml_collections import ConfigDict

from memot_jax.training.experiment import read_config


def get_config() -> ConfigDict:
    """Returns MOT17's config, with MOT16 as the data."""
    config = read_config("mot17")
    config.data.root = "data/MOT16"
    return config
