"""KITTI's rule for which labels and results count, as TrackEval applies it."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from memot_jax.core.errors import InputError
from memot_jax.evaluation.overlaps import EPSILON, Overlaps
from memot_jax.io.benchmarks import Rule
from memot_jax.io.classes import find_class
from memot_jax.io.tables import IGNORED_REGION, NO_CLASS, Table, TableFile

RULE = Rule("KITTI: cars and pedestrians; vans, and truncated or hidden objects, are ignored", has_classes=True)

_DISTRACTORS = {"Car": "Van", "Pedestrian": "Person_sitting"}  # by the class that is scored
_MAX_TRUNCATION = 0
_MAX_OCCLUSION = 2
_MIN_HEIGHT = 25  # pixels; a result that is no taller, and matches nothing, is ignored


def with_marks(labels: TableFile) -> TableFile:
    """Returns the labels with a mark of 1 on the cars and pedestrians that are not too truncated or occluded."""
    if labels.format != "kitti":
        raise InputError(f"{labels.path}: --rule kitti needs labels in KITTI's format")
    if not len(labels.table):
        return labels
    truncation = labels.extra_columns["truncated"].astype(int)
    occlusion = labels.extra_columns["occluded"].astype(int)
    is_scored = np.isin(labels.table.classes, _ids_of(labels.class_names, *_DISTRACTORS))
    is_scored &= (truncation <= _MAX_TRUNCATION) & (occlusion <= _MAX_OCCLUSION)
    return dataclasses.replace(labels, table=dataclasses.replace(labels.table, scores=is_scored.astype(float)))


def apply_rule(labels: Table, results: Table, class_names: Mapping[int, str]) -> tuple[Table, Table]:
    """Returns the labels and the results that count.

    Args:
        labels: with the DontCare regions, and the marks that `with_marks` gives.
        results: in the labels' classes. If they name none, cars and pedestrians are matched together.
        class_names: by class id.
    """
    is_target = labels.scores != 0
    groups = [(_ids_of(class_names, name, other), _ids_of(class_names, name)) for name, other in _DISTRACTORS.items()]
    groups.append((_ids_of(class_names, *_DISTRACTORS, *_DISTRACTORS.values()), [NO_CLASS]))
    is_kept = np.zeros(len(results), bool)
    for label_classes, result_classes in groups:
        in_labels = np.isin(labels.classes, [*label_classes, IGNORED_REGION])
        in_results = np.isin(results.classes, result_classes)
        overlaps = Overlaps.between(labels[in_labels], results[in_results])
        is_kept[in_results] = _results_that_count(overlaps, is_target[in_labels])
    return labels[is_target], results[is_kept]


def _ids_of(class_names: Mapping[int, str], *names: str) -> list[int]:
    indices = [find_class(name, list(class_names.values())) for name in names]
    return [list(class_names)[index] for index in indices if index is not None]


def _results_that_count(overlaps: Overlaps, is_target: np.ndarray) -> np.ndarray:
    """Returns a mask of the results that match a target, or match nothing but are tall and outside every region."""
    _, top, _, bottom = overlaps.results.boxes.T
    counts = (bottom - top > _MIN_HEIGHT + EPSILON) & ~overlaps.results_in_ignored_regions()
    matches = overlaps.match_objects()
    counts[overlaps.result_rows[matches]] = is_target[overlaps.label_rows[matches]]
    return counts
