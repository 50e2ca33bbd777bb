"""The shipped MMTT+, which is the default model.

    python -m memot_jax.train --config=configs/mmtt_plus.py --config.data.root=data

Cost: an hour on one core of an AMD EPYC (Zen 5), and 17 minutes more to run the built-in detector.
Score: from YOLOX's boxes, HOTA 70.2 on the second halves of MOT17, and 72.0 on six held-out DanceTrack sequences.
The shipped weights started from release 0.1.0's, where this command starts from random ones.

The model card, memot_jax/weights/shipped/mmtt-plus/README.md, lists the data. Any other sequence under `data.root`
is trained on too, unless `GROUPS` holds it out, so the same command works for your own. To fine-tune the shipped
model on them, add --config.init.weights=mmtt-plus.
"""

import dataclasses

from ml_collections import ConfigDict

from data_pipelines.boxes.config import Group
from memot_jax.training.experiment import default_config


def dancetrack_names(*numbers: int) -> str:
    """Returns the names of DanceTrack sequences, separated by commas."""
    return ",".join(f"dancetrack{number:04d}" for number in numbers)


# The sequences that are held out, like MOT17's second halves, because scores are reported on them: the rest of
# DanceTrack, MOT16 (which has MOT17's videos), MOT20-01, MOT15, and the `report` folders. The patterns are narrow, so
# that a user's ETH-lobby is not taken for one of them.
HELD_OUT = (
    "KITTI-*/report/*,BDD-*/report/*,GMOT40/report/*,ZeF-head/report/*,LabAnimals/report/*,"
    "dancetrack[0-9][0-9][0-9][0-9]*,MOT16-[01][0-9]*,MOT20-01*,"
    "ADL-Rundle-[1368]*,AVG-TownCentre*,KITTI-1[3679],PETS09-S2L[12]*,Venice-[12],"
    "ETH-Bahnhof*,ETH-Crossing*,ETH-Jelmoli*,ETH-Linthescher*,ETH-Pedcross2*,ETH-Sunnyday*,"
    "TUD-Campus*,TUD-Crossing*,TUD-Stadtmitte*"
)

# Whole sequences that are only validated on, from the data sets that are not about pedestrians or dancers.
DEVELOPMENT = (
    "KITTI-car/train/000[15],BDD-*/train/b25*,UAVDT/train/M0201,AnimalTrack/train/deer_1,AnimalTrack/train/chicken_1,"
    "BEE24/train/BEE2412,TrackID3x3/train/Indoor-S1T1_pre"
)

# A sequence belongs to the first group that matches it. A weight is for each frame, so a small data set has a high one.
GROUPS = (
    Group(dancetrack_names(4, 7, 19, 26, 41, 63, 73, 79, 90, 97), weight=14, development=0, simulated=0.45),
    Group(dancetrack_names(14, 34, 47), weight=14, development=1, simulated=0.45),
    Group("MOT17-[01][0-9]*", weight=48, span=(0, 0.5), development=0.2, simulated=0.45),
    Group("MOT20-0[235]", weight=6, development=0),
    Group("v_*_c[0-9][0-9][0-9]", weight=0.8, development=0),  # SportsMOT
    Group(HELD_OUT, weight=0),
    Group(DEVELOPMENT, development=1),
    Group("KITTI-car/train/*", weight=28, development=0, simulated=0.25),
    Group("KITTI-ped/train/0019", weight=35, development=0.2, simulated=0.25),  # it has nearly all of the people
    Group("KITTI-ped/train/*", weight=5, development=0, simulated=0),
    Group("BDD-*/train/*", weight=5, development=0, simulated=0.25),
    Group("UAVDT/train/*", weight=0.8, development=0),
    Group("AnimalTrack/train/*", weight=1.8, development=0),
    Group("BEE24/train/*", weight=2.5, development=0),
    # Its detections include the people off the court, who have no labels, and would be taught as false positives.
    Group("TrackID3x3/train/*", weight=0.2, development=0, simulated=1),
    Group("*", weight=16),  # your own sequences
)


def get_config() -> ConfigDict:
    """Returns the shipped model's settings, which are sized for two CPU cores."""
    config = default_config("mmtt_plus")
    config.init.weights = "random"
    config.model.appearance_dim = 64

    data = config.data
    data.root = "data"
    data.detect = "MOT17-*"
    data.invented = 0.28
    data.appearance = 0.22
    # When comparing settings, make this empty to hold the validation frames out.
    data.train_on_development = "dancetrack*,MOT17-*"
    data.groups = tuple(dataclasses.asdict(group) for group in GROUPS)

    train = config.train
    train.epochs = 64
    train.steps_per_epoch = 400
    train.accumulation = 4
    train.history_frames = 40_000
    train.history_epochs = 6
    train.optimizer = "muon"
    train.learning_rate = 7e-3
    train.weight_decay = 0.03
    train.clip_norm = 1.0
    train.warmup_steps = 100
    train.decay = "linear"
    train.decay_epoch = 10
    train.first_clip_length = 1
    train.max_clip_length = 1
    train.log_every = 400
    train.save_every = 800
    train.validate_every = 25_600
    return config
