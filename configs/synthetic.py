"""A small MeMOT, from scratch, on the embedded synthetic scenes. It needs no download.

    python -m memot_jax.train --config=configs/synthetic.py

`make demo` runs it, and docs/results.md has its time and its scores.
"""

from ml_collections import ConfigDict

from data_pipelines.synthetic import MIN_VISIBILITY
from memot_jax.training.experiment import default_config


def get_config() -> ConfigDict:
    """Sized for a few minutes on two CPU cores."""
    config = default_config("memot")
    config.init.weights = "random"

    model, detector = config.model, config.model.detector
    model.classes, model.image_size = ("shape",), (72, 96)
    detector.backbone, detector.dim, detector.hidden, detector.heads = "small", 64, 128, 4
    detector.levels, detector.points, detector.proposals = 2, 2, 16
    detector.encoder_layers, detector.decoder_layers = 0, 1  # plain shapes need no image encoder
    model.memory_encoder_layers, model.memory_decoder_layers = 1, 2
    model.capacity, model.long_term, model.rematerialize = 12, 16, False
    model.loss.focal_alpha = 0.5

    data = config.data
    data.kind, data.min_visibility = "synthetic", MIN_VISIBILITY
    data.max_interval, data.min_crop, data.threads = 4, 1.0, 1

    train = config.train
    train.epochs, train.steps_per_epoch, train.clips_per_device = 25, 100, 2
    train.optimizer, train.learning_rate = "muon", 3e-3  # in so few steps, it gets much further than AdamW
    train.warmup_steps, train.decay, train.decay_epoch = 100, "linear", 15
    # One length, as each costs a compilation; and long enough to hold a whole occlusion.
    train.first_clip_length = train.max_clip_length = 8
    train.log_every, train.save_every, train.validate_every = 250, 1000, 1000
    return config
