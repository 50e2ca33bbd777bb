"""Each benchmark's rule for which label rows count. Training and evaluation use the same rules."""

import dataclasses
import re
from collections.abc import Sequence

import numpy as np

from memot_jax.io.tables import NO_CLASS, Table

MAX_IGNORED_FRACTION = 0.5  # an unmatched box with more of its area in an ignored region is neither right nor wrong

_PEDESTRIAN = 1
# MOT16 and MOT17 ignore a person on a vehicle (2), a static person (7), a distractor (8) and a reflection (12).
_MOT17_DISTRACTORS = (2, 7, 8, 12)
_MOT20_DISTRACTORS = (2, 6, 7, 8, 12)  # MOT20 adds non-motorized vehicles

_MOT15_NAME = re.compile(
    r"(ADL-Rundle-\d|AVG-TownCentre|ETH-(Bahnhof|Crossing|Jelmoli|Linthescher|Pedcross2|Sunnyday)|KITTI-1[3679]"
    r"|PETS09-S2L[12]|TUD-(Campus|Crossing|Stadtmitte)|Venice-[12])\b"
)
_DANCETRACK_OR_SPORTSMOT_NAME = re.compile(r"dancetrack\d{4}|v_[\w-]{11}_c\d{3}")


@dataclasses.dataclass(frozen=True)
class Rule:
    """How a benchmark's labels are read.

    Attributes:
        description: the rule in words, as it is printed below the scores.
        distractors: the class ids that are neither right nor wrong to track. If there are any, only pedestrians
            are scored.
        has_classes: whether the class column separates the objects into classes that are scored one by one.
    """

    description: str
    distractors: tuple[int, ...] = ()
    has_classes: bool = False

    def targets(self, labels: Table) -> np.ndarray:
        """Returns a mask [K] of the rows that are scored."""
        is_marked = labels.scores != 0
        if self.distractors:
            return is_marked & np.isin(labels.classes, (_PEDESTRIAN, NO_CLASS))
        return is_marked

    def objects(self, labels: Table) -> np.ndarray:
        """Returns a mask [K] of the rows that a tracker may follow with no penalty: targets and distractors."""
        return self.targets(labels) | np.isin(labels.classes, self.distractors)


RULES = {
    "mot15": Rule("MOT15: every row with a non-zero mark"),
    "mot17": Rule("MOT16/17: pedestrians; results on classes 2, 7, 8 and 12 are ignored", _MOT17_DISTRACTORS),
    "mot20": Rule("MOT20: pedestrians; results on classes 2, 6, 7, 8 and 12 are ignored", _MOT20_DISTRACTORS),
    "plain": Rule("plain: every row with a non-zero mark, in its own class", has_classes=True),
}


def rule_for(sequence: str) -> Rule:
    """Returns the rule of the benchmark that a sequence's name belongs to, or the plain rule for any other name."""
    if re.match(r"MOT1[67]-\d\d", sequence):
        return RULES["mot17"]
    if re.match(r"MOT20-\d\d", sequence):
        return RULES["mot20"]
    if _MOT15_NAME.match(sequence):
        return RULES["mot15"]
    return RULES["plain"]


def is_people_benchmark(sequence: str) -> bool:
    """Returns whether a sequence's name is one of MOTChallenge, DanceTrack or SportsMOT, which score only people."""
    return rule_for(sequence) != RULES["plain"] or bool(_DANCETRACK_OR_SPORTSMOT_NAME.fullmatch(sequence))


def scored_class_names(sequence: str, label_names: Sequence[str]) -> tuple[str, ...]:
    """Returns the names in a sequence's labels.txt or, in a benchmark of people, "person" as class 1.

    TrackEval refuses such a benchmark's results if they have any higher class.
    """
    return tuple(label_names) or (("person",) if is_people_benchmark(sequence) else ())


def is_kitti_sequence(sequence: str) -> bool:
    """Returns whether a sequence's name is one of KITTI's tracking benchmark, which run from 0000 to 0028."""
    return bool(re.fullmatch(r"00[0-2]\d", sequence))


def video_name(sequence: str) -> str:
    """Returns a sequence's name without MOT17's detector suffix. MOT17 has a copy of each video for each detector."""
    return re.sub(r"^(MOT17-\d\d)-(DPM|FRCNN|SDP)$", r"\1", sequence)
