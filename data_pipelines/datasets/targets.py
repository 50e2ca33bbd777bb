"""Turning MOTChallenge labels into training targets: the rows that the benchmark scores, in the model's classes."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from data_pipelines.datasets.splits import Excerpt
from data_pipelines.datasets.videos import FrameOnDisk
from memot_jax.core.errors import InputError
from memot_jax.io.benchmarks import rule_for
from memot_jax.io.classes import label_class_ids
from memot_jax.io.tables import NO_CLASS, Table


def labelled_videos(excerpts: list[Excerpt], classes: Sequence[str]) -> list[list[FrameOnDisk]]:
    """Returns the frames of each excerpt with their targets, whose class ids are indices into `classes`.

    The labels must number the model's `classes` as `label_class_ids` does. But if the model and the labels both have
    only one class, it may have any number.
    """
    tables = [_scored_labels(excerpt) for excerpt in excerpts]
    label_classes = np.unique(np.concatenate([table.classes for table in tables]))
    if not len(label_classes):
        raise InputError(f"{excerpts[0].sequence.label_file}: no labels to train on; 0 in column 7 ignores a row")
    is_single_class = len(classes) == len(label_classes) == 1

    videos = []
    for excerpt, table in zip(excerpts, tables, strict=True):
        class_ids = np.zeros_like(table.classes) if is_single_class else _class_indices(excerpt, table, classes)
        _, track_ids = np.unique(table.ids, return_inverse=True)
        videos.append(_split_by_frame(excerpt, dataclasses.replace(table, ids=track_ids, classes=class_ids)))
    return videos


def _scored_labels(excerpt: Excerpt) -> Table:
    rule = rule_for(excerpt.sequence.name)
    labels = excerpt.labels[rule.targets(excerpt.labels)]
    return labels if rule.has_classes else dataclasses.replace(labels, classes=np.full(len(labels), NO_CLASS))


def _class_indices(excerpt: Excerpt, labels: Table, classes: Sequence[str]) -> np.ndarray:
    """Returns the index of each row's class among the model's. A row that has no class gets the first."""
    label_names = excerpt.sequence.class_names
    numbers = np.abs(label_class_ids(classes, label_names))  # a model's only class has NO_CLASS, and matches class 1
    is_class = labels.classes[:, None] == numbers
    unknown = labels.classes[~is_class.any(axis=1) & (labels.classes != NO_CLASS)]
    if len(unknown):
        suggestion = ",".join(label_names) or "NAME,NAME, in the order that the labels number them from 1"
        raise InputError(
            f"{excerpt.sequence.label_file}: class {unknown.min()} is not one of the model's {len(classes)}; "
            f"name every class in --config.model.classes={suggestion}"
        )
    return is_class.argmax(axis=1)


def _split_by_frame(excerpt: Excerpt, labels: Table) -> list[FrameOnDisk]:
    frames = []
    for number, file in excerpt.images.items():
        rows = labels.between(number, number)
        frames.append(FrameOnDisk(file, rows.boxes, rows.ids, rows.classes, rows.visibility))
    return frames
