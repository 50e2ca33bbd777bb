"""The labels of MOTChallenge-style folders, as training takes them: only the rows that the benchmark scores."""

import dataclasses
from pathlib import Path

import numpy as np

from data_pipelines.benchmarks import rule_for
from data_pipelines.errors import InputError
from data_pipelines.footage import FrameOnDisk
from data_pipelines.splits import Excerpt
from data_pipelines.tables import NO_CLASS, Table


def labelled_videos(excerpts: list[Excerpt], classes: int) -> list[list[FrameOnDisk]]:
    """`classes` is how many the model has. Labels number several from 1; a lone class may have any number."""
    tables = [_targets(excerpt) for excerpt in excerpts]
    if not any(map(len, tables)):
        raise InputError(f"{excerpts[0].sequence.label_file}: no labels to train on; 0 in column 7 ignores a row")
    if classes > 1 or len(np.unique(np.concatenate([labels.classes for labels in tables]))) > 1:
        for excerpt, labels in zip(excerpts, tables, strict=True):
            _check_classes(excerpt.sequence.label_file, labels, classes)
    return [_frames(excerpt, labels, classes) for excerpt, labels in zip(excerpts, tables, strict=True)]


def _check_classes(file: Path, labels: Table, classes: int) -> None:
    if unknown := set(labels.classes.tolist()) - {NO_CLASS, *range(1, classes + 1)}:
        raise InputError(
            f"{file}: class {min(unknown)} is not one of the model's {classes}; "
            "name every class in --config.model.classes, in the order that the labels number them from 1"
        )


def _frames(excerpt: Excerpt, labels: Table, classes: int) -> list[FrameOnDisk]:
    identities = np.unique(labels.ids)
    frames = []
    for number, file in excerpt.images.items():
        rows = labels.between(number, number)
        kinds = np.clip(rows.classes - 1, 0, classes - 1)
        frames.append(FrameOnDisk(file, rows.boxes, identities.searchsorted(rows.ids), kinds, rows.visibility))
    return frames


def _targets(excerpt: Excerpt) -> Table:
    rule = rule_for(excerpt.sequence.name)
    labels = excerpt.labels[rule.targets(excerpt.labels)]
    return labels if rule.has_classes else dataclasses.replace(labels, classes=np.full(len(labels), NO_CLASS))
