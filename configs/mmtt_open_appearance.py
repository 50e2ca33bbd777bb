"""The second stage of `mmtt-open`'s training: configs/mmtt_appearance.py, on data that allows commercial use.

    python -m memot_jax.train --config=configs/mmtt_open_appearance.py --config.data.root=data

Cost: ten minutes on one core of an AMD EPYC (Zen 5).
"""

from ml_collections import ConfigDict

from memot_jax.training.experiment import read_config


def get_config() -> ConfigDict:
    """Returns the settings of the second stage, with the weights and the data of `mmtt-open`."""
    config = read_config("mmtt_appearance")
    open_data = read_config("mmtt_open").data
    open_data.appearance = config.data.appearance
    config.data = open_data
    config.init.weights = "mmtt-open"
    return config
