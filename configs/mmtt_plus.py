"""MMTT+, as it ships.

    python -m memot_jax.train --config=configs/mmtt_plus.py --config.data.root=data

The model card, memot_jax/weights/shipped/mmtt-plus/README.md, lists the data and has the time that this takes.
Sequences that it does not name are trained on too, so the same command takes your own. To fine-tune the shipped model
on them, add --config.init.weights=mmtt-plus.
"""

import dataclasses

from ml_collections import ConfigDict

from data_pipelines.boxes.config import Group
from memot_jax.training.experiment import default_config


def dances(*numbers: int) -> str:
    """DanceTrack's sequences by number."""
    return ",".join(f"dancetrack{number:04d}" for number in numbers)


GROUPS = (
    # Whatever is reported on stays out: the rest of DanceTrack, MOT17's second halves, MOT20-01 and MOT15.
    Group(dances(4, 7, 19, 26, 41, 63, 73, 79, 90, 97), weight=14, development=0, simulated=0.45),
    Group(dances(14, 34, 47), weight=14, development=1, simulated=0.45),
    Group("MOT17-*", weight=32, span=(0, 0.5), development=0.2, simulated=0.45),
    Group("MOT20-0[235]", weight=6, development=0),
    Group("v_*_c[0-9][0-9][0-9]", weight=0.8, development=0),
    Group("dancetrack[0-9]*,MOT16-*,MOT20-01,PETS09-*,TUD-*,ADL-Rundle-*,ETH-*,KITTI-1?,Venice-?", weight=0),
    Group("*", weight=16),
)


def get_config() -> ConfigDict:
    """Sized for two CPU cores."""
    config = default_config("mmtt_plus")
    config.init.weights = "random"

    data = config.data
    data.root, data.detect = "data", "MOT17-*"
    data.train_on_development = "dancetrack*,MOT17-*"  # empty it to work on the recipe
    data.groups = tuple(dataclasses.asdict(group) for group in GROUPS)

    train = config.train
    train.epochs, train.steps_per_epoch, train.accumulation = 80, 400, 4
    train.history_frames, train.history_epochs = 40_000, 6
    train.optimizer, train.learning_rate, train.weight_decay, train.clip_norm = "muon", 7e-3, 0.03, 1.0
    train.warmup_steps, train.decay, train.decay_epoch = 100, "linear", 10
    train.first_clip_length = train.max_clip_length = 1
    train.log_every, train.save_every, train.validate_every = 400, 800, 32_000
    return config
