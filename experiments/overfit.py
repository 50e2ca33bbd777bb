"""A check of the whole path on real frames: the two-layer model learns one short sequence by heart.

    python -m memot_jax.train --config=experiments/overfit.py --config.data.root=SEQUENCE

docs/results.md has the sequence, the cost and the score.
"""

from ml_collections import ConfigDict

from memot_jax.training.experiment import read_config


def get_config() -> ConfigDict:
    """The ablation model at a low resolution, from an ImageNet backbone, with no flip or crop."""
    config = read_config("mot17_ablation")
    config.init.weights = "microsoft/resnet-50"
    model, data, train = config.model, config.data, config.train
    model.image_size, model.capacity, model.rematerialize = (144, 256), 32, False
    model.detector.proposals, model.loss.box_noise = 50, 0.1
    data.validation_span = (0.0, 1.0)
    data.validation_root, data.flip, data.min_crop, data.max_interval, data.threads = "", False, 1.0, 4, 1
    train.epochs, train.decay, train.decay_epoch, train.warmup_steps = 20, "linear", 10, 30
    train.first_clip_length = train.max_clip_length = 6
    train.log_every, train.validate_every, train.save_every = 50, 100, 200
    return config
