"""MeMOT on DanceTrack's training set, validated on its validation set.

    python -m memot_jax.train --config=configs/dancetrack.py --config.data.root=data/DanceTrack

Cost: about that of mot17.py. It takes a fifth of the epochs on four times the frames, which is about as many steps.
Score: unknown. The paper does not use DanceTrack, and this schedule has not been run to its end.
"""

from ml_collections import ConfigDict

from memot_jax.training.experiment import read_config


def get_config() -> ConfigDict:
    """Returns MOT17's config, with its schedule scaled to the larger data set."""
    config = read_config("mot17")

    data = config.data
    data.root = "data/DanceTrack"
    data.crowdhuman = ""
    data.validation_split = "val"
    data.validation_span = (0.0, 1.0)
    data.clip_boxes = True  # DanceTrack's boxes stop at the image's edges.

    train = config.train
    train.epochs = 40
    train.decay_epoch = 20
    train.clip_growth_epochs = 4
    train.validate_every = 20_000
    return config
