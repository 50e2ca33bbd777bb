"""A config that overfits the two-layer MeMOT to one short sequence, to check the whole pipeline on real frames.

    python -m memot_jax.train --config=experiments/overfit.py --config.data.root=SEQUENCE

experiments/README.md gives the sequence, the cost and the score.
"""

from ml_collections import ConfigDict

from memot_jax.training.experiment import read_config


def get_config() -> ConfigDict:
    """Returns the ablation model at a low resolution, with an ImageNet backbone and no flips or crops."""
    config = read_config("mot17_ablation")
    config.init.weights = "microsoft/resnet-50"

    model = config.model
    model.image_size = (144, 256)
    model.capacity = 32
    model.rematerialize = False
    model.detector.proposals = 50
    model.loss.box_noise = 0.1

    data = config.data
    data.validation_root = ""  # Validate on the training frames.
    data.validation_span = (0.0, 1.0)
    data.flip = False
    data.min_crop = 1.0
    data.max_interval = 4
    data.threads = 1

    train = config.train
    train.epochs = 20
    train.warmup_steps = 30
    train.decay = "linear"
    train.decay_epoch = 10
    train.first_clip_length = 6
    train.max_clip_length = 6
    train.log_every = 50
    train.validate_every = 100
    train.save_every = 200
    return config
