"""MMTT on MOT17, with the sizes and the optimiser of section 3.1 of its paper.

    python -m memot_jax.train --config=configs/mmtt.py --config.data.root=data/MOT17

It trains on the first halves, with each public detector's boxes alone, and with the built-in detector's boxes and
features where there are frames; --config.data.detect= leaves those out. docs/results.md has the scores of a short run.
"""

from ml_collections import ConfigDict

from memot_jax.training.experiment import default_config, read_config


def get_config() -> ConfigDict:
    """The model's values are its defaults too, and stand here to be read and changed."""
    config = default_config("mmtt")
    config.init.weights = "random"

    model = config.model
    model.dim, model.hidden, model.heads, model.layers = 64, 256, 4, 1
    model.track_length, model.keep, model.drop_rate = 8, 3, 0.1
    model.l1_weight, model.iou_weight, model.class_weight = 2.0, 5.0, 1.0

    data = config.data
    data.root, data.detect, data.invented = "data/MOT17", "MOT17-*", 0.0
    # The frames that MMTT+ may use, so that the two share their report splits; and no simulation where it has a choice.
    data.groups = tuple(dict(group, simulated=0.0) for group in read_config("mmtt_plus").data.groups)

    train = config.train
    train.epochs, train.clips_per_device = 150, 8
    train.learning_rate, train.decay_epoch, train.clip_norm = 1e-4, 120, 1.0
    train.first_clip_length = train.max_clip_length = model.track_length + 1
    train.log_every, train.save_every = 500, 2000
    return config
