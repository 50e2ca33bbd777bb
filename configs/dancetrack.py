"""MeMOT on DanceTrack's training set, validated on its validation set.

    python -m memot_jax.train --config=configs/dancetrack.py --config.data.root=data/DanceTrack

The paper does not use DanceTrack, so there is no score to expect. The schedule is MOT17's in a fifth of
the epochs: with four times the frames, that is about as many steps.
"""

from ml_collections import ConfigDict

from memot_jax.training.experiment import read_config


def get_config() -> ConfigDict:
    """MOT17's model, with a schedule to suit the larger data set."""
    config = read_config("mot17")
    data, train = config.data, config.train
    data.root, data.crowdhuman = "data/DanceTrack", ""
    data.validation_split, data.validation_span = "val", (0.0, 1.0)
    data.clip_boxes = True  # DanceTrack's boxes stop at the picture's edges
    train.epochs, train.decay_epoch, train.clip_growth_epochs = 40, 20, 4
    train.validate_every = 20_000
    return config
