"""A small MeMOT, trained from scratch on generated scenes. It needs no download.

    python -m memot_jax.train --config=configs/synthetic.py

Cost: about three minutes on two cores of an AMD EPYC (Zen 5).
Score: HOTA 67.7, MOTA 68.2 and IDF1 75.0 on the eight scenes that `python -m data_pipelines.synthetic DIR` writes. That
is one seed, and rounding alone moves it by a point or two.
"""

from ml_collections import ConfigDict

from data_pipelines.synthetic import MIN_VISIBILITY
from memot_jax.training.experiment import default_config


def get_config() -> ConfigDict:
    """Returns a model and a schedule that are small enough for a CPU."""
    config = default_config("memot")
    config.init.weights = "random"

    model = config.model
    model.classes = ("shape",)
    model.image_size = (72, 96)
    model.memory_encoder_layers = 1
    model.memory_decoder_layers = 2
    model.capacity = 12
    model.long_term = 16
    model.rematerialize = False
    model.loss.focal_alpha = 0.5

    detector = model.detector
    detector.backbone = "small"
    detector.dim = 64
    detector.hidden = 128
    detector.heads = 4
    detector.levels = 2
    detector.points = 2
    detector.proposals = 16
    detector.encoder_layers = 0  # Plain shapes need no image encoder.
    detector.decoder_layers = 1

    data = config.data
    data.kind = "synthetic"
    data.min_visibility = MIN_VISIBILITY
    data.max_interval = 4
    data.min_crop = 1.0
    data.threads = 1

    train = config.train
    train.epochs = 25
    train.steps_per_epoch = 100
    train.clips_per_device = 2
    train.optimizer = "muon"  # In so few steps, it gets much further than AdamW.
    train.learning_rate = 3e-3
    train.warmup_steps = 100
    train.decay = "linear"
    train.decay_epoch = 15
    # Clips keep one length, as each new length is compiled. It is long enough to span an occlusion.
    train.first_clip_length = 8
    train.max_clip_length = 8
    train.log_every = 250
    train.save_every = 1000
    train.validate_every = 1000
    return config
