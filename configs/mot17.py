"""MeMOT on MOT17 and CrowdHuman's validation set, as in section 4.2 of the paper.

    python -m memot_jax.train --config=configs/mot17.py \
        --config.data.root=data/MOT17 --config.data.crowdhuman=data/CrowdHuman

Cost: the paper trains for 200 epochs on eight A100s. That is 242,000 steps and 31 million frames, so each 0.1 s that a
device takes for a frame makes 4.5 days. Divide the log's s/step by its clip length to get that time.
Score: the paper reports HOTA 56.9, MOTA 72.5 and IDF1 69.0 on the test set. That has not been reproduced with this
code, as the schedule has not been run to its end.
"""

from ml_collections import ConfigDict

from memot_jax.training.experiment import default_config


def get_config() -> ConfigDict:
    """Returns the paper's settings. Most are also the defaults, and are listed so that they are easy to change."""
    config = default_config("memot")
    config.init.weights = "SenseTime/deformable-detr"

    model = config.model
    model.image_size = (800, 1422)  # a shorter side of 800 pixels, at 16:9
    model.detector.encoder_layers = 4
    model.detector.decoder_layers = 4
    model.memory_encoder_layers = 4
    model.memory_decoder_layers = 4
    model.capacity = 300
    model.long_term = 22
    model.short_term = 3
    model.loss.class_weight = 2.0
    model.loss.l1_weight = 5.0
    model.loss.iou_weight = 2.0
    # The paper gives neither of these. A low rate of dropping lets tracks grow old enough to fill the long-term memory.
    # MOT17 labels hidden people too, so without misses hardly any track would have to find its object again.
    model.loss.drop_rate = 0.02
    model.loss.miss_rate = 0.03

    data = config.data
    data.root = "data/MOT17"
    data.crowdhuman = "data/CrowdHuman"
    data.max_interval = 10

    train = config.train
    train.epochs = 200
    train.clips_per_device = 1
    train.learning_rate = 2e-4
    train.decay_epoch = 100
    train.first_clip_length = 2
    train.clip_growth = 4
    train.clip_growth_epochs = 20
    train.max_clip_length = 22
    return config
