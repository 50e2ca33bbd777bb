"""Checks for labels and results that are each valid, but give their boxes in different units or layouts."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from memot_jax.core.errors import InputError
from memot_jax.evaluation.fit import has_enough_boxes, match_rate
from memot_jax.evaluation.overlaps import MATCH_IOU, Overlaps
from memot_jax.io.tables import Table, TableFile

# How much evidence tells a mistake in the files from a bad tracker.
_MIN_MATCH_RATE_GAIN = 0.3  # by how much a correction to the boxes must raise the match rate
_MAX_BIAS = 0.1  # by what fraction of their size the corrected boxes may still lie to one side
_LOW_MATCH_RATE = 0.2
_MIN_LOG_SCALE = np.log(1.2)
_MIN_LOG_SCALE_IF_NORMALIZED = np.log(8)

_EXTENT_QUANTILE = 0.98  # leaves out a few stray boxes


class _Layout(NamedTuple):
    """A way of writing a box that can be mistaken for left, top, width, height."""

    problem: str
    remedy: str  # for a file that names its columns
    correct: Callable[[np.ndarray, np.ndarray], list[np.ndarray]]  # from what was read as (x, y) and (w, h), to corners
    format: str = ""  # that reads a file with no header in this way


_LAYOUTS = (
    _Layout(
        "its boxes hold a corner, not a width and a height",
        "name its columns x1,y1,x2,y2",
        lambda point, size: [point, size],
        format="xyxy",
    ),
    _Layout(
        "its boxes are given by their centres, not their top left corners",
        "name its columns x_center,y_center,width,height",
        lambda point, size: [point - size / 2, point + size / 2],
        format="cxcywh",
    ),
    _Layout(
        "its boxes are given by the middle of their lower edge",
        "write them as left,top,width,height",
        lambda point, size: [point - size * [0.5, 1], point + size * [0.5, 0]],
    ),
    _Layout(
        "its boxes are given by their bottom left corners",
        "write them as left,top,width,height",
        lambda point, size: [point - size * [0, 1], point + size * [1, 0]],
    ),
    _Layout(
        "its boxes have y before x",
        "give it a header with top,left,height,width in that order",
        lambda point, size: [point[:, ::-1], (point + size)[:, ::-1]],
    ),
    _Layout(
        "its boxes have the top before the left",
        "give it a header with top,left,width,height in that order",
        lambda point, size: [point[:, ::-1], point[:, ::-1] + size],
    ),
    _Layout(
        "its boxes are two corners with y before x",
        "give it a header with y1,x1,y2,x2 in that order",
        lambda point, size: [point[:, ::-1], size[:, ::-1]],
    ),
    _Layout(
        "its boxes have the height before the width",
        "give it a header with left,top,height,width in that order",
        lambda point, size: [point, point + size[:, ::-1]],
    ),
)
_NOT_CENTRES = _Layout(
    "its boxes are given by their top left corners, not their centres",
    "name its columns left,top,width,height",
    lambda point, size: [point + size / 2, point + size * 1.5],
    format="mot",
)


def check_boxes(labels: TableFile, results: TableFile, sample: Overlaps) -> None:
    """Raises `InputError` if the files would match far better with another layout of the boxes, or on another scale.

    Args:
        labels: the label file.
        results: the results file.
        sample: what `sample_overlaps` gives for the labels that are scored and the results.
    """
    if not (len(sample.labels) and len(sample.results)) or match_rate(sample) > 1 - _MIN_MATCH_RATE_GAIN:
        return
    has_evidence = has_enough_boxes(sample.labels) and has_enough_boxes(sample.results)
    if has_evidence:
        _check_layouts(labels, results, sample)

    # Each is (x, y), the logarithm of the results' scale over the labels'.
    size_scale = np.log(_median_size(sample.results) / _median_size(sample.labels))
    extent_scale = np.log(_extent(sample.results.boxes[:, 2:]) / _extent(sample.labels.boxes[:, 2:]))
    only_one_is_normalized = (
        sample.labels.is_normalized != sample.results.is_normalized
        and np.abs(extent_scale).min() > _MIN_LOG_SCALE_IF_NORMALIZED
    )
    if only_one_is_normalized or (has_evidence and _is_rescaled(sample, size_scale, extent_scale)):
        x_factor, y_factor = np.exp(extent_scale)
        raise InputError(
            f"{results.location(0)}: boxes on another scale than those of {labels.path}, at about {x_factor:.2g} "
            f"times their width and {y_factor:.2g} their height; both must be in pixels of the same image, "
            "and --no-checks scores them as they are"
        )


def _check_layouts(labels: TableFile, results: TableFile, sample: Overlaps) -> None:
    """Raises `InputError` if one file fits the other when its boxes are read in another layout."""
    suspects = [
        (results, "--input-format", sample.results, sample.labels),
        (labels, "--labels-format", sample.labels, sample.results),
    ]
    least_rate = match_rate(sample) + _MIN_MATCH_RATE_GAIN
    for file, flag, table, reference in suspects:
        top_left = table.boxes[:, :2]
        size = table.boxes[:, 2:] - top_left
        has_no_header = file.format == "mot"
        layout_was_given = has_no_header and file.box_layout_is_known
        for layout in (_NOT_CENTRES, *_LAYOUTS) if layout_was_given else _LAYOUTS:
            boxes = np.hstack(layout.correct(top_left, size))
            corrected = Overlaps.between(reference, dataclasses.replace(table, boxes=boxes))
            if match_rate(corrected) > least_rate and _bias(corrected) < _MAX_BIAS:
                remedy = f"give {flag} {layout.format}" if layout.format and has_no_header else layout.remedy
                raise InputError(
                    f"{file.location(0)}: {layout.problem}, to judge by the other file; {remedy}, "
                    "or score them as they are with --no-checks"
                )


def _bias(overlaps: Overlaps) -> float:
    """Returns the typical offset between the centres of matching boxes, as a fraction of their size."""
    is_close = overlaps.iou >= MATCH_IOU
    boxes = overlaps.labels.boxes[overlaps.label_rows[is_close]]
    others = overlaps.results.boxes[overlaps.result_rows[is_close]]
    shifts = others - boxes
    centre_offsets = (shifts[:, :2] + shifts[:, 2:]) / 2
    sizes = boxes[:, 2:] - boxes[:, :2]
    return float(np.abs(np.median(centre_offsets / sizes, axis=0)).max())


def _is_rescaled(sample: Overlaps, size_scale: np.ndarray, extent_scale: np.ndarray) -> bool:
    """Returns whether the boxes' sizes and positions are off by a similar factor on an axis, and match badly for it."""
    # Boxes that are only too small or too large change the extent, but not the top left corners'.
    corner_scale = np.log(_extent(sample.results.boxes[:, :2]) / _extent(sample.labels.boxes[:, :2]))
    all_are_off = np.abs([size_scale, extent_scale, corner_scale]).min(axis=0) > _MIN_LOG_SCALE
    are_similar = np.abs(size_scale - extent_scale) < np.abs(size_scale + extent_scale) / 2
    if not (all_are_off & are_similar).any():
        return False
    rescaled = dataclasses.replace(sample.results, boxes=sample.results.boxes / np.tile(np.exp(extent_scale), 2))
    rate = match_rate(sample)
    return rate < _LOW_MATCH_RATE or match_rate(Overlaps.between(sample.labels, rescaled)) > rate + _MIN_MATCH_RATE_GAIN


def _median_size(table: Table) -> np.ndarray:
    """Returns the median width and height of the boxes."""
    return np.median(table.boxes[:, 2:] - table.boxes[:, :2], axis=0)


def _extent(points: np.ndarray) -> np.ndarray:
    """Returns how far right and down some points [K, 2] reach. It is above 0, so that it has a logarithm."""
    return np.quantile(np.abs(points) + 1e-12, _EXTENT_QUANTILE, axis=0)
