"""MeMOT on a frozen DETR, whose outputs are cached: real footage on a CPU or one small GPU.

    python -m memot_jax.train --config=configs/mot17_detr.py --config.data.root=data/MOT17

It trains on the first halves of four videos. docs/ablations.md has its scores, and its model card its cost.
"""

from ml_collections import ConfigDict

from memot_jax.training.experiment import default_config


def get_config() -> ConfigDict:
    """Small and heavily augmented, as there are only 1,500 frames."""
    config = default_config("memot")
    config.init.weights = "random"

    model, detector, loss = config.model, config.model.detector, config.model.loss
    model.generator, model.image_size, model.pointer = "frozen_detr", (800, 1333), True
    detector.dim, detector.hidden, detector.heads, detector.dropout = 64, 128, 4, 0.2
    model.memory_encoder_layers, model.memory_decoder_layers = 1, 2
    model.capacity, model.long_term, model.rematerialize = 64, 24, False
    model.birth_threshold, model.track_threshold, model.duplicate_iou = 0.45, 0.4, 0.7
    loss.focal_alpha, loss.least_iou, loss.own_sightings = 0.5, 0.4, True
    loss.drop_rate, loss.false_track_rate, loss.box_noise = 0.02, 0.03, 0.03

    data = config.data
    data.root, data.exclude = "data/MOT17", ("MOT17-05", "MOT17-10", "MOT17-13")
    data.span, data.validation_span = (0.0, 0.5), (0.4, 0.5)  # to work on the recipe, end the first at 0.4
    data.views, data.max_interval, data.threads = 3, 4, 2

    train = config.train
    train.epochs, train.steps_per_epoch, train.clips_per_device = 40, 100, 1
    train.optimizer, train.learning_rate, train.weight_decay, train.clip_norm = "muon", 3e-3, 0.03, 1.0
    train.warmup_steps, train.decay, train.decay_epoch = 50, "linear", 12
    train.first_clip_length = train.max_clip_length = 16
    train.log_every, train.save_every, train.validate_every = 100, 500, 2000
    return config
