"""Checks for labels and results that are each valid, but disagree on frame numbers, units or class ids."""

import dataclasses

import numpy as np

from memot_jax.core.errors import InputError, warn_input
from memot_jax.core.geometry import has_area
from memot_jax.evaluation.overlaps import MATCH_IOU, Overlaps
from memot_jax.io.benchmarks import Rule
from memot_jax.io.tables import NO_CLASS, Table, TableFile

# Limits that keep the checks fast on long sequences.
_MAX_SAMPLED_FRAMES = 200
_MAX_SAMPLED_BOXES = 1000

# How much evidence tells a mistake in the files from a bad tracker.
_MIN_BOXES = 8
_MIN_IOU_GAIN = 1.02  # the factor by which shifting the frames must raise the mean IoU
_MIN_MATCH_RATE_GAIN = 0.3  # by how much a correction to the boxes must raise the match rate
_LOW_MATCH_RATE = 0.2
_MIN_LOG_SCALE = np.log(1.2)
_MIN_LOG_SCALE_IF_NORMALIZED = np.log(8)
_MIN_CLASS_AGREEMENT = 0.9  # the fraction of a class's matches that must fall on one other class

_EXTENT_QUANTILE = 0.98  # leaves out a few stray boxes


def check_frames(labels: TableFile, results: TableFile, last_frame: int | None) -> None:
    """Checks that both files number their frames alike.

    It raises `InputError` if one counts from 0 and the other's start cannot be told. It warns if the results end a
    frame early, and fit the labels better when they are shifted.
    """
    if not (len(labels.table) and len(results.table)):
        return
    if labels.counts_from_zero != results.counts_from_zero:
        from_zero, other = (labels, results) if labels.counts_from_zero else (results, labels)
        # Only a file that counts from 1 can reach the last frame.
        if other.table.frames[-1] < (last_frame or from_zero.table.frames[-1]):
            raise InputError(
                f"{from_zero.location(0)}: its frames count from 0, and those of {other.path} could count from 0 or 1; "
                "add 1 to every frame of each file that counts from 0"
            )
    elif not labels.counts_from_zero and results.table.frames[-1] + 1 == labels.table.frames[-1]:
        shifted = dataclasses.replace(results.table, frames=results.table.frames + 1)
        if _mean_best_iou(labels.table, shifted) > _MIN_IOU_GAIN * _mean_best_iou(labels.table, results.table):
            warn_input(
                f"{results.path} fits the labels better a frame later; if it counts from 0, add 1 to every frame"
            )


def check_units(labels: TableFile, results: TableFile, rule: Rule) -> None:
    """Raises `InputError` if a file has corners in place of sizes, or the two are on different scales."""
    valid_labels = labels.table[rule.targets(labels.table) & has_area(labels.table.boxes)]
    valid_results = results.table[has_area(results.table.boxes)]
    if not (len(valid_labels) and len(valid_results)):
        return
    has_evidence = _has_enough_boxes(valid_labels) and _has_enough_boxes(valid_results)
    if has_evidence:
        _check_sizes_are_not_corners(results, reference=valid_labels)
        _check_sizes_are_not_corners(labels, reference=valid_results)

    # Each is (x, y), the logarithm of the results' scale over the labels'.
    size_scale = np.log(_median_size(valid_results) / _median_size(valid_labels))
    extent_scale = np.log(_extent(valid_results) / _extent(valid_labels))
    only_one_is_normalized = (
        valid_labels.is_normalized != valid_results.is_normalized
        and np.abs(extent_scale).min() > _MIN_LOG_SCALE_IF_NORMALIZED
    )
    if only_one_is_normalized or (has_evidence and _is_rescaled(valid_labels, valid_results, size_scale, extent_scale)):
        x_factor, y_factor = np.exp(extent_scale)
        raise InputError(
            f"{results.location(0)}: boxes on another scale than those of {labels.path}, at about {x_factor:.2g} "
            f"times their width and {y_factor:.2g} their height; both must be in pixels of the same image"
        )


def check_classes(labels: TableFile, results: TableFile) -> None:
    """Checks for a class that nearly always has one id in the results and another in the labels.

    It raises `InputError` if the labels never use the results' id. Otherwise the tracker may really confuse the two
    classes, so it only warns.
    """
    label_class_ids = np.unique(labels.table.classes)
    result_class_ids = np.unique(results.table.classes)
    has_one_class = max(len(label_class_ids), len(result_class_ids)) < 2
    if has_one_class or NO_CLASS in label_class_ids or NO_CLASS in result_class_ids:
        return
    overlaps = _sample_overlaps(labels.table, results.table)
    is_close = overlaps.iou >= MATCH_IOU
    true_classes = overlaps.labels.classes[overlaps.label_rows[is_close]]
    predicted_classes = overlaps.results.classes[overlaps.result_rows[is_close]]

    for predicted in np.unique(predicted_classes):
        candidates, counts = np.unique(true_classes[predicted_classes == predicted], return_counts=True)
        true_class = candidates[counts.argmax()]
        means_one_class = counts.max() >= max(_MIN_BOXES, _MIN_CLASS_AGREEMENT * counts.sum())
        covers_that_class = np.mean(predicted_classes[true_classes == true_class] == predicted) > _MIN_CLASS_AGREEMENT
        if true_class != predicted and means_one_class and covers_that_class:
            first_row = int(np.argmax(results.table.classes == predicted))
            message = f"{results.location(first_row)}: its class {predicted} is class {true_class} in {labels.path}"
            if predicted not in label_class_ids:
                raise InputError(f"{message}; renumber one of them, or ignore classes with --rule mot15")
            warn_input(f"{message}, and is scored as wrong")


def _check_sizes_are_not_corners(file: TableFile, reference: Table) -> None:
    """Raises `InputError` if a file matches `reference` far better when its sizes are read as corners."""
    top_left = file.table.boxes[:, :2]
    bottom_right = file.table.boxes[:, 2:]
    could_be_corners = (bottom_right > 2 * top_left).all()
    if could_be_corners and _matches_better(reference, file.table, np.hstack([top_left, bottom_right - top_left])):
        raise InputError(
            f"{file.location(0)}: columns 5 and 6 hold a corner, not a width and a height; "
            "add the header frame,id,x1,y1,x2,y2"
        )


def _is_rescaled(labels: Table, results: Table, size_scale: np.ndarray, extent_scale: np.ndarray) -> bool:
    """Returns whether the boxes' sizes and positions are off by a similar factor on an axis, and match badly for it."""
    both_are_off = np.minimum(np.abs(size_scale), np.abs(extent_scale)) > _MIN_LOG_SCALE
    are_similar = np.abs(size_scale - extent_scale) < np.abs(size_scale + extent_scale) / 2
    if not (both_are_off & are_similar).any():
        return False
    rescaled_boxes = results.boxes / np.tile(np.exp(extent_scale), 2)
    return _match_rate(labels, results) < _LOW_MATCH_RATE or _matches_better(labels, results, rescaled_boxes)


def _has_enough_boxes(table: Table) -> bool:
    return len(np.unique(table.boxes[:_MAX_SAMPLED_BOXES], axis=0)) >= _MIN_BOXES


def _median_size(table: Table) -> np.ndarray:
    """Returns the median width and height of the boxes."""
    return np.median(table.boxes[:, 2:] - table.boxes[:, :2], axis=0)


def _extent(table: Table) -> np.ndarray:
    """Returns how far right and down the boxes reach. It is above 0, so that it has a logarithm."""
    return np.quantile(np.abs(table.boxes[:, 2:]) + 1e-12, _EXTENT_QUANTILE, axis=0)


def _matches_better(reference: Table, table: Table, corrected_boxes: np.ndarray) -> bool:
    """Returns whether a table matches `reference` far more often with the corrected boxes than with its own."""
    corrected = dataclasses.replace(table, boxes=corrected_boxes)
    return _match_rate(reference, corrected) > _match_rate(reference, table) + _MIN_MATCH_RATE_GAIN


def _match_rate(labels: Table, results: Table) -> float:
    """Returns the number of results that overlap a label at IoU 0.5, as a fraction of the smaller table."""
    overlaps = _sample_overlaps(labels, results)
    matched_results = np.unique(overlaps.result_rows[overlaps.iou >= MATCH_IOU])
    most_possible = min(len(overlaps.labels), len(overlaps.results))
    return len(matched_results) / max(most_possible, 1)


def _mean_best_iou(labels: Table, results: Table) -> float:
    """Returns the mean, over the results, of each one's highest IoU with a label."""
    overlaps = _sample_overlaps(labels, results)
    best_iou = np.zeros(max(len(overlaps.results), 1))
    np.maximum.at(best_iou, overlaps.result_rows, overlaps.iou)
    return float(best_iou.mean())


def _sample_overlaps(labels: Table, results: Table) -> Overlaps:
    """Returns the overlaps in evenly spaced frames that have both labels and results."""
    common_frames = np.intersect1d(labels.frames, results.frames)
    frames = common_frames[:: len(common_frames) // _MAX_SAMPLED_FRAMES + 1]
    return Overlaps.between(labels[np.isin(labels.frames, frames)], results[np.isin(results.frames, frames)])
