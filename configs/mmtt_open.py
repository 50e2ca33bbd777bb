"""`mmtt-open`: MMTT+ trained only on simulated scenes, and on data that allows commercial use.

    python -m memot_jax.train --config=configs/mmtt_open.py --config.data.root=data

Cost: an hour on one core of an AMD EPYC (Zen 5).
Score: from YOLOX's boxes, HOTA 64.8 on the second halves of MOT17, and 71.1 on six DanceTrack sequences.

It reads only `TrackID3x3/train` below `data.root`. To add sequences that you have the rights to, add them to `GROUPS`.
"""

import dataclasses

from ml_collections import ConfigDict

from data_pipelines.boxes.config import Group
from memot_jax.training.experiment import read_config

GROUPS = (
    Group("TrackID3x3/train/Indoor-S1T1_pre", development=1),
    # Its detections include the people off the court, who have no labels, and would be taught as false positives.
    Group("TrackID3x3/train/*", development=0, simulated=1),
)


def get_config() -> ConfigDict:
    """Returns the settings of `mmtt-plus`, with other data."""
    config = read_config("mmtt_plus")
    config.data.groups = tuple(dataclasses.asdict(group) for group in GROUPS)
    config.data.invented = 0.72
    config.data.detect = ""
    config.data.train_on_development = ""
    return config
