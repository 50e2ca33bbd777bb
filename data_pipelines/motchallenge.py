"""The TFDS builder for MOTChallenge-style folders: MOT15 to MOT20, DanceTrack, SportsMOT, or your own."""

from pathlib import Path

import numpy as np

from data_pipelines.benchmarks import rule_for
from data_pipelines.errors import InputError
from data_pipelines.records import FrameBuilder, FrameOnDisk
from data_pipelines.splits import Excerpt
from data_pipelines.tables import NO_CLASS


class MotChallenge(FrameBuilder):
    """Only the rows that the benchmark scores are stored: distractors and ignored regions never are."""

    def __init__(self, excerpts: list[Excerpt], classes: int, cache: Path) -> None:
        """`classes` is how many the model has. The labels number them from 1."""
        self._excerpts, self._classes = excerpts, classes
        super().__init__(cache)

    def read_videos(self) -> list[list[FrameOnDisk]]:
        """Parse the download."""
        return [self._read(excerpt) for excerpt in self._excerpts]

    def _read(self, excerpt: Excerpt) -> list[FrameOnDisk]:
        rule = rule_for(excerpt.sequence.name)
        labels = excerpt.labels[rule.targets(excerpt.labels)]
        if not rule.has_classes:
            labels.classes[:] = NO_CLASS
        if unknown := set(labels.classes.tolist()) - {NO_CLASS, *range(1, self._classes + 1)}:
            raise InputError(
                f"{excerpt.sequence.label_file}: class {min(unknown)} is not one of the model's {self._classes}; "
                "name every class in --config.model.classes, in the order that the labels number them from 1"
            )
        identities = np.unique(labels.ids)
        frames = []
        for number, file in excerpt.images.items():
            rows = labels.between(number, number)
            classes = np.maximum(rows.classes - 1, 0)
            frames.append(FrameOnDisk(file, rows.boxes, identities.searchsorted(rows.ids), classes, rows.visibility))
        return frames
