"""MeMOT on MOT16 and CrowdHuman's validation set. The settings are MOT17's.

    python -m memot_jax.train --config=configs/mot16.py \
        --config.data.root=data/MOT16 --config.data.crowdhuman=data/CrowdHuman

The paper reports HOTA 57.4, MOTA 72.6 and IDF1 69.7 on the test set.
"""

from ml_collections import ConfigDict

from memot_jax.training.experiment import read_config


def get_config() -> ConfigDict:
    """MOT17's config, on other folders."""
    config = read_config("mot17")
    config.data.root = "data/MOT16"
    return config
