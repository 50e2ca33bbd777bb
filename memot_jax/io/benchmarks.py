"""Which label rows count. Each benchmark has its own rule, and training and scoring share it."""

import dataclasses
import re

import numpy as np

from memot_jax.io.tables import NO_CLASS, Table

_PEDESTRIAN = 1
_MOT15 = re.compile(
    r"(ADL-Rundle-\d|AVG-TownCentre|ETH-(Bahnhof|Crossing|Jelmoli|Linthescher|Pedcross2|Sunnyday)|KITTI-1[3679]"
    r"|PETS09-S2L[12]|TUD-(Campus|Crossing|Stadtmitte)|Venice-[12])\b"
)


@dataclasses.dataclass(frozen=True)
class Rule:
    """How a benchmark's labels are read."""

    description: str
    distractors: tuple[int, ...] = ()  # classes that are neither right nor wrong to track
    has_classes: bool = False  # whether the class column separates things to track

    def targets(self, labels: Table) -> np.ndarray:
        """The rows that a tracker is asked for."""
        marked = labels.scores != 0
        return marked & np.isin(labels.classes, (_PEDESTRIAN, NO_CLASS)) if self.distractors else marked

    def objects(self, labels: Table) -> np.ndarray:
        """The rows that a tracker may follow without blame: the targets and the distractors."""
        return self.targets(labels) | np.isin(labels.classes, self.distractors)


RULES = {
    "mot15": Rule("MOT15: every row with a non-zero mark"),
    "mot17": Rule("MOT16/17: pedestrians; results on classes 2, 7, 8 and 12 are ignored", (2, 7, 8, 12)),
    "mot20": Rule("MOT20: pedestrians; results on classes 2, 6, 7, 8 and 12 are ignored", (2, 6, 7, 8, 12)),
    "plain": Rule("plain: every row with a non-zero mark, in its own class", has_classes=True),
}


def rule_for(sequence: str) -> Rule:
    """The rule of the benchmark that a sequence's name belongs to."""
    if re.match(r"MOT1[67]-\d\d", sequence):
        return RULES["mot17"]
    if re.match(r"MOT20-\d\d", sequence):
        return RULES["mot20"]
    return RULES["mot15" if _MOT15.match(sequence) else "plain"]


def video_name(sequence: str) -> str:
    """MOT17 holds each video three times, once for each public detector. This is the name that they share."""
    return re.sub(r"^(MOT17-\d\d)-(DPM|FRCNN|SDP)$", r"\1", sequence)
