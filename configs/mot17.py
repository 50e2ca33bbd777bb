"""MeMOT on MOT17 and CrowdHuman's validation set, as in section 4.2 of the paper.

    python -m memot_jax.train --config=configs/mot17.py \
        --config.data.root=data/MOT17 --config.data.crowdhuman=data/CrowdHuman

The paper trains on eight A100s, and reports HOTA 56.9, MOTA 72.5 and IDF1 69.0 on the test set. This
schedule has not been run to its end here.
"""

from ml_collections import ConfigDict

from memot_jax.training.experiment import default_config


def get_config() -> ConfigDict:
    """The paper's values. They are the defaults too, and stand here to be read and changed."""
    config = default_config("memot")
    config.init.weights = "SenseTime/deformable-detr"

    model = config.model
    model.image_size = (800, 1422)  # a shorter side of 800, at 16:9
    model.detector.encoder_layers = model.detector.decoder_layers = 4
    model.memory_encoder_layers = model.memory_decoder_layers = 4
    model.capacity = 300
    model.long_term, model.short_term = 22, 3
    model.loss.class_weight, model.loss.l1_weight, model.loss.iou_weight = 2.0, 5.0, 2.0

    data = config.data
    data.root, data.crowdhuman = "data/MOT17", "data/CrowdHuman"
    data.max_interval = 10

    train = config.train
    train.epochs, train.clips_per_device = 200, 1
    train.learning_rate, train.decay_epoch = 2e-4, 100
    train.first_clip_length, train.clip_growth, train.clip_growth_epochs = 2, 4, 20
    train.max_clip_length = 22
    return config
