"""A small MeMOT on a frozen DETR, trained on the first halves of four MOT17 videos.

    python -m memot_jax.train --config=configs/mot17_detr.py --config.data.root=data/MOT17

Cost: on one core of an AMD EPYC (Zen 5), 35 minutes to cache DETR's outputs, and then 45 minutes for the 4,000 steps.
Score: HOTA 46.1 on the second halves of those videos, and 46.4 on three videos of MOT15, from one seed.
"""

from ml_collections import ConfigDict

from memot_jax.training.experiment import default_config


def get_config() -> ConfigDict:
    """Returns a small model with strong regularization, as there are only about 1,500 training frames."""
    config = default_config("memot")
    config.init.weights = "random"

    model = config.model
    model.generator = "frozen_detr"
    model.image_size = (800, 1333)
    model.pointer = True
    model.uses_elapsed_time = True
    model.detector.dim = 64
    model.detector.hidden = 128
    model.detector.heads = 4
    model.detector.dropout = 0.3
    model.memory_encoder_layers = 1
    model.memory_decoder_layers = 2
    model.capacity = 64
    model.long_term = 24
    model.rematerialize = False
    model.birth_threshold = 0.45
    model.track_threshold = 0.4
    model.duplicate_iou = 0.7

    loss = model.loss
    loss.focal_alpha = 0.5
    loss.least_iou = 0.4
    loss.own_sightings = True
    loss.drop_rate = 0.02
    loss.miss_rate = 0.02
    loss.false_track_rate = 0.03
    loss.box_noise = 0.03

    data = config.data
    data.root = "data/MOT17"
    data.exclude = ("MOT17-05", "MOT17-10", "MOT17-13")
    data.span = (0.0, 0.5)  # When comparing settings, end this at 0.4 to hold the validation frames out.
    data.validation_span = (0.4, 0.5)
    data.views = 5
    data.detect_fps = 10.0
    data.crop_resolution = 0.75
    data.occluders = 3
    data.max_interval = 3
    data.threads = 2

    train = config.train
    train.epochs = 40
    train.steps_per_epoch = 100
    train.clips_per_device = 1
    train.optimizer = "muon"
    train.learning_rate = 3e-3
    train.weight_decay = 0.03
    train.clip_norm = 1.0
    train.warmup_steps = 50
    train.decay = "linear"
    train.decay_epoch = 12
    train.first_clip_length = 16
    train.max_clip_length = 16
    train.log_every = 100
    train.save_every = 500
    train.validate_every = 2000
    return config
