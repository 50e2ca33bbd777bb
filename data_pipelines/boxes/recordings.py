"""Reading the labelled sequences that a model of boxes trains on, with whatever real detections they have."""

import collections
import dataclasses
from pathlib import Path

from data_pipelines.boxes.config import BoxDataConfig, Group, matches
from data_pipelines.spans import frames_in_span
from memot_jax.core.defaults import DEFAULT_FPS
from memot_jax.core.errors import InputError, list_names, warn_input
from memot_jax.core.geometry import has_area
from memot_jax.io.benchmarks import rule_for, video_name
from memot_jax.io.detection_files import DetectionFile
from memot_jax.io.sequences import Sequence, is_sequence
from memot_jax.io.tables import Table

_MAX_DEPTH = 3  # of a sequence below the root, as in data/MOT17/train/MOT17-02-SDP


@dataclasses.dataclass(frozen=True)
class Recording:
    """The part of a labelled video that a config may use.

    Attributes:
        name: the video's name, which MOT17's three copies of it have in common.
        sequence: its folder. Of several copies, this is one that has images, if any has.
        group: how the config uses it.
        labels: every label row of the usable frames.
        objects: the label rows of the objects to follow, which include a benchmark's distractors.
        detection_files: the output of each real detector.
        training: the numbers of the frames to train on.
        development: the numbers of the frames to validate on.
    """

    name: str
    sequence: Sequence
    group: Group
    labels: Table
    objects: Table
    detection_files: tuple[DetectionFile, ...]
    training: range
    development: range

    @property
    def fps(self) -> float:
        """The frame rate, in frames a second."""
        return self.sequence.fps or DEFAULT_FPS

    @property
    def is_trainable(self) -> bool:
        """Whether clips can be cut from it, which takes an object and two training frames."""
        return len(self.training) > 1 and len(self.objects) > 0


def read_recordings(config: BoxDataConfig) -> list[Recording]:
    """Reads the labelled sequences under `config.root`, and warns of each one that is not trained on.

    Raises:
        InputError: if there is nothing to train on.
    """
    recordings = []
    excluded = []
    unlabelled = []
    for copies in _find_videos(config.root):
        name = video_name(copies[0].name)
        labelled_copies = [copy for copy in copies if copy.label_file.is_file()]
        group = config.group_of(_path_of(copies[0]))
        if group is None:
            excluded.append(name)
        elif not labelled_copies:
            unlabelled.append(name)
        else:
            recordings.append(_read_recording(name, labelled_copies, group, config))

    # A group whose development fraction is 1 is meant only for validation.
    unlabelled += [each.name for each in recordings if not each.is_trainable and each.group.development < 1]
    exclusions = f"config.data.groups leaves out {list_names(excluded)}"
    if not any(recording.is_trainable for recording in recordings):
        raise InputError(
            f"no labelled sequence to train on in '{config.root}'{f' ({exclusions})' if excluded else ''}; "
            "give a folder of them, each with its gt/gt.txt, in --config.data.root=DIR"
        )
    if excluded:
        warn_input(f"{exclusions}; to train on one of them, rename its folder or edit the groups in the config")
    if unlabelled:
        warn_input(f"there are no labels to train on in {list_names(unlabelled)}")
    return recordings


def _find_videos(root: str) -> list[list[Sequence]]:
    """Returns the copies of each video at or below `root`. MOT17 has three side by side, and other data sets one."""
    if not root:
        return []
    top = Path(root).expanduser()
    folders = [top]
    for depth in range(1, _MAX_DEPTH + 1):
        folders += sorted(top.glob("*/" * depth))
    copies = collections.defaultdict(list)
    for folder in filter(is_sequence, folders):
        sequence = Sequence.from_folder(folder)
        copies[folder.parent, video_name(sequence.name)].append(sequence)
    return list(copies.values())


def _path_of(sequence: Sequence) -> str:
    """Returns what the config's patterns are matched against: the path of the sequence, with its video's name."""
    return (sequence.folder.absolute().parent / video_name(sequence.name)).as_posix()


def _read_recording(name: str, copies: list[Sequence], group: Group, config: BoxDataConfig) -> Recording:
    sequence = max(copies, key=lambda copy: copy.image_folder.is_dir())
    last_frame = sequence.last_frame()
    labels = sequence.labels()
    frames = frames_in_span(group.span, last_frame or int(labels.frames.max(initial=0)))
    labels = labels.between(frames.start, frames.stop - 1)
    development = range(frames.stop - round(group.development * len(frames)), frames.stop)
    training = (
        frames if matches(_path_of(sequence), config.train_on_development) else range(frames.start, development.start)
    )
    detection_paths = [path for copy in copies for path in sorted((copy.folder / "det").glob("*.txt"))]
    return Recording(
        name=name,
        sequence=sequence,
        group=group,
        labels=labels,
        objects=labels[rule_for(name).objects(labels) & has_area(labels.boxes)],
        detection_files=tuple(DetectionFile.read(path, last_frame) for path in detection_paths),
        training=training,
        development=development,
    )
