"""The second stage of the shipped MMTT+'s training, which teaches it how far to trust re-ID features.

    python -m memot_jax.train --config=configs/mmtt_appearance.py --config.data.root=data

Cost: ten minutes on one core of an AMD EPYC (Zen 5).

It starts from `init.weights`, gives every clip simulated features, and changes only the Appearance Encoder.
"""

from ml_collections import ConfigDict

from memot_jax.training.experiment import read_config


def get_config() -> ConfigDict:
    """Returns the settings of `mmtt-plus`, for a short run that starts from its weights."""
    config = read_config("mmtt_plus")
    config.init.weights = "mmtt-plus"
    config.model.train_appearance_only = True
    config.model.memory_of_truth = 2.5  # with appearance, an id switch can be undone later
    config.data.appearance = 1.0
    config.data.detect = ""

    train = config.train
    train.epochs = 14
    train.history_frames = 30_000
    train.steps_per_epoch = 300
    train.decay_epoch = 3
    train.log_every = 300
    train.save_every = 1400
    train.validate_every = 4200
    return config
