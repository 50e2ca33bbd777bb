"""The labels of MOTChallenge-style folders, as training takes them: only the rows that the benchmark scores."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from data_pipelines.datasets.footage import FrameOnDisk
from data_pipelines.datasets.splits import Excerpt
from memot_jax.core.errors import InputError
from memot_jax.io.benchmarks import rule_for
from memot_jax.io.classes import label_numbers
from memot_jax.io.tables import NO_CLASS, Table


def labelled_videos(excerpts: list[Excerpt], classes: Sequence[str]) -> list[list[FrameOnDisk]]:
    """`classes` are the model's. Labels number them as `label_numbers` says, but a lone class may have any number."""
    tables = [_targets(excerpt) for excerpt in excerpts]
    if not any(map(len, tables)):
        raise InputError(f"{excerpts[0].sequence.label_file}: no labels to train on; 0 in column 7 ignores a row")
    lone = len(classes) == len(np.unique(np.concatenate([labels.classes for labels in tables]))) == 1
    return [
        _frames(
            excerpt, dataclasses.replace(rows, classes=0 * rows.classes if lone else _indices(excerpt, rows, classes))
        )
        for excerpt, rows in zip(excerpts, tables, strict=True)
    ]


def _indices(excerpt: Excerpt, labels: Table, classes: Sequence[str]) -> np.ndarray:
    """Each row's place among the model's classes. A row with no class is of the first."""
    names = excerpt.sequence.class_names
    numbers = np.abs(label_numbers(classes, names))
    same = labels.classes[:, None] == numbers
    if len(unknown := labels.classes[~same.any(axis=1) & (labels.classes != NO_CLASS)]):
        every = ",".join(names) or "NAME,NAME, in the order that the labels number them from 1"
        raise InputError(
            f"{excerpt.sequence.label_file}: class {unknown.min()} is not one of the model's {len(classes)}; "
            f"name every class in --config.model.classes={every}"
        )
    return same.argmax(axis=1)


def _frames(excerpt: Excerpt, labels: Table) -> list[FrameOnDisk]:
    identities = np.unique(labels.ids)
    each = ((file, labels.between(number, number)) for number, file in excerpt.images.items())
    return [FrameOnDisk(file, x.boxes, identities.searchsorted(x.ids), x.classes, x.visibility) for file, x in each]


def _targets(excerpt: Excerpt) -> Table:
    rule = rule_for(excerpt.sequence.name)
    labels = excerpt.labels[rule.targets(excerpt.labels)]
    return labels if rule.has_classes else dataclasses.replace(labels, classes=np.full(len(labels), NO_CLASS))
