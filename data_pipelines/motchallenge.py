"""The TFDS builder for MOTChallenge-style folders: MOT15 to MOT20, DanceTrack, SportsMOT, or your own."""

import dataclasses
from pathlib import Path

import numpy as np

from data_pipelines.benchmarks import rule_for
from data_pipelines.errors import InputError
from data_pipelines.records import FrameBuilder, FrameOnDisk
from data_pipelines.splits import Excerpt
from data_pipelines.tables import NO_CLASS, Table


class MotChallenge(FrameBuilder):
    """Only the rows that the benchmark scores are stored: distractors and ignored regions never are."""

    def __init__(self, excerpts: list[Excerpt], classes: int, cache: Path) -> None:
        """`classes` is how many the model has. Labels number several from 1; a lone class may have any number."""
        self._excerpts, self._classes = excerpts, classes
        super().__init__(cache)

    def read_videos(self) -> list[list[FrameOnDisk]]:
        """Parse the download."""
        tables = [_targets(excerpt) for excerpt in self._excerpts]
        if not any(map(len, tables)):
            raise InputError(
                f"{self._excerpts[0].sequence.label_file}: no labels to train on; 0 in column 7 ignores a row"
            )
        if self._classes > 1 or len(np.unique(np.concatenate([labels.classes for labels in tables]))) > 1:
            for excerpt, labels in zip(self._excerpts, tables, strict=True):
                self._check_classes(excerpt.sequence.label_file, labels)
        return [self._frames(excerpt, labels) for excerpt, labels in zip(self._excerpts, tables, strict=True)]

    def _check_classes(self, file: Path, labels: Table) -> None:
        if unknown := set(labels.classes.tolist()) - {NO_CLASS, *range(1, self._classes + 1)}:
            raise InputError(
                f"{file}: class {min(unknown)} is not one of the model's {self._classes}; "
                "name every class in --config.model.classes, in the order that the labels number them from 1"
            )

    def _frames(self, excerpt: Excerpt, labels: Table) -> list[FrameOnDisk]:
        identities = np.unique(labels.ids)
        frames = []
        for number, file in excerpt.images.items():
            rows = labels.between(number, number)
            classes = np.clip(rows.classes - 1, 0, self._classes - 1)
            frames.append(FrameOnDisk(file, rows.boxes, identities.searchsorted(rows.ids), classes, rows.visibility))
        return frames


def _targets(excerpt: Excerpt) -> Table:
    rule = rule_for(excerpt.sequence.name)
    labels = excerpt.labels[rule.targets(excerpt.labels)]
    return labels if rule.has_classes else dataclasses.replace(labels, classes=np.full(len(labels), NO_CLASS))
