"""MMTT on the first halves of MOT17, with the model sizes and the optimizer of section 3.1 of its paper.

    python -m memot_jax.train --config=configs/mmtt.py --config.data.root=data/MOT17

Cost and score are known for a shortened run, with train.epochs=20, train.decay_epoch=16 and train.learning_rate=5e-4.
Cost: ten minutes on one CPU core.
Score: HOTA 60.7 and IDF1 67.3 on the second halves of MOT17, from YOLOX's boxes.

It trains on the boxes of each public detector. Where there are images, it also trains on the built-in detector's
boxes and features; --config.data.detect= turns that off.
"""

from ml_collections import ConfigDict

from memot_jax.training.experiment import default_config, read_config


def get_config() -> ConfigDict:
    """Returns the paper's settings. The model's are also its defaults, and are listed to be easy to change."""
    config = default_config("mmtt")
    config.init.weights = "random"

    model = config.model
    model.dim = 64
    model.hidden = 256
    model.heads = 4
    model.layers = 1
    model.track_length = 8
    model.keep = 3
    model.drop_rate = 0.1
    model.l1_weight = 2.0
    model.iou_weight = 5.0
    model.class_weight = 1.0

    data = config.data
    data.root = "data/MOT17"
    data.detect = "MOT17-*"
    data.invented = 0.0
    # It trains on the same frames as MMTT+, so that both can be scored on the same splits. Detections are simulated
    # only for sequences that have no real ones.
    data.groups = tuple(dict(group, simulated=0.0) for group in read_config("mmtt_plus").data.groups)

    train = config.train
    train.epochs = 150
    train.clips_per_device = 8
    train.learning_rate = 1e-4
    train.decay_epoch = 120
    train.clip_norm = 1.0
    train.first_clip_length = model.track_length + 1
    train.max_clip_length = model.track_length + 1
    train.log_every = 500
    train.save_every = 2000
    return config
