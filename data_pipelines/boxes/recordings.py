"""Labelled sequences, with whatever real detections they have."""

import collections
import dataclasses
import itertools
from pathlib import Path

from data_pipelines.boxes.config import BoxDataConfig, Group, matches
from memot_jax.core.defaults import DEFAULT_FPS
from memot_jax.core.errors import InputError
from memot_jax.core.geometry import has_area
from memot_jax.io.benchmarks import rule_for, video_name
from memot_jax.io.detection_files import DetectionFile
from memot_jax.io.sequences import Sequence, is_sequence
from memot_jax.io.tables import Table


@dataclasses.dataclass(frozen=True)
class Recording:
    """The part of a sequence that a config may use."""

    name: str
    sequence: Sequence  # the copy that has frames, if any has
    group: Group
    labels: Table  # every row
    objects: Table  # the rows to follow
    detection_files: tuple[DetectionFile, ...]
    training: range  # frame numbers
    development: range

    @property
    def fps(self) -> float:
        """Frames a second."""
        return self.sequence.fps or DEFAULT_FPS


def read_recordings(config: BoxDataConfig) -> list[Recording]:
    """Every labelled sequence that the config does not leave out. MOT17's three copies become one."""
    root = Path(config.root).expanduser()
    copies = collections.defaultdict(list)
    for folder in itertools.chain([root], *(sorted(root.glob("*/" * depth)) for depth in (1, 2, 3))):
        if config.root and is_sequence(folder) and (sequence := Sequence.at(folder)).label_file.is_file():
            name = video_name(sequence.name)
            copies[name, folder.parent].append(sequence)
    groups = {key: group for key in copies if (group := config.group_of(key[0]))}
    recordings = [_read(key[0], copies[key], group, config) for key, group in groups.items()]
    if not any(len(r.training) > 1 and len(r.objects) for r in recordings):
        raise InputError(
            f"no labelled sequence to train on in '{config.root}'; "
            "give a folder of them, each with its gt/gt.txt, in --config.data.root=DIR"
        )
    return recordings


def _read(name: str, copies: list[Sequence], group: Group, config: BoxDataConfig) -> Recording:
    sequence = max(copies, key=lambda copy: copy.image_folder.is_dir())
    labels = sequence.labels()
    length = sequence.last_frame() or int(labels.frames.max(initial=0))
    start, stop = (int(share * length + 1e-6) for share in group.span)
    middle = stop - round(group.development * (stop - start))
    labels = labels.between(start + 1, stop)

    files = (file for copy in copies for file in sorted((copy.folder / "det").glob("*.txt")))
    found = [DetectionFile.read(file, sequence.last_frame()) for file in files]
    objects = labels[rule_for(name).objects(labels) & has_area(labels.boxes)]
    training = range(start + 1, (stop if matches(name, config.train_on_development) else middle) + 1)
    return Recording(name, sequence, group, labels, objects, tuple(found), training, range(middle + 1, stop + 1))
