"""Labels and results that are each sound, but do not speak of the same frames, units or classes."""

import dataclasses

import numpy as np

from memot_jax.core.errors import InputError, warn_input
from memot_jax.core.geometry import has_area
from memot_jax.evaluation.overlaps import MATCH_IOU, Overlaps
from memot_jax.io.benchmarks import Rule
from memot_jax.io.tables import NO_CLASS, Table, TableFile

_FEWEST = 8  # boxes that are needed to tell a mistake from a bad tracker
_SAMPLED_FRAMES = 200
_OTHER_SCALE, _FAR_OFF = np.log(1.2), np.log(8)


def check_frames(labels: TableFile, results: TableFile, last_frame: int | None) -> None:
    """Refuse a pair in which one file counts frames from 0 and the other may; say so if the results fit a frame on."""
    if not (len(labels.table) and len(results.table)):
        return
    if labels.from_zero != results.from_zero:
        zero, other = (labels, results) if labels.from_zero else (results, labels)
        if other.table.frames[-1] < (last_frame or zero.table.frames[-1]):  # only a count from 1 reaches the end
            raise InputError(
                f"{zero.at(0)}: its frames count from 0, and those of {other.path} could count from 0 or 1; "
                "add 1 to every frame of each file that counts from 0"
            )
    elif not labels.from_zero and results.table.frames[-1] + 1 == labels.table.frames[-1]:
        later = dataclasses.replace(results.table, frames=results.table.frames + 1)
        if _fit(labels.table, later) > 1.02 * _fit(labels.table, results.table):
            warn_input(
                f"{results.path} fits the labels better a frame later; if it counts from 0, add 1 to every frame"
            )


def check_units(labels: TableFile, results: TableFile, rule: Rule) -> None:
    """Refuse boxes that are on another scale than the labels', or are corners where sizes are due."""
    truth, found = (table[has_area(table.boxes)] for table in (labels.table[rule.targets(labels.table)], results.table))
    if not (len(truth) and len(found)):
        return
    enough = all(len(np.unique(table.boxes[:1000], axis=0)) >= _FEWEST for table in (truth, found))
    for file, other in (results, truth), (labels, found):
        start, stop = np.hsplit(file.table.boxes, 2)
        if enough and (stop > 2 * start).all() and _is_mended(other, file.table, np.hstack([start, stop - start])):
            raise InputError(
                f"{file.at(0)}: columns 5 and 6 hold a corner, not a width and a height; "
                "add the header frame,id,x1,y1,x2,y2"
            )
    size, place = np.log(_typical(found) / _typical(truth))
    # Along either axis, sizes and places are off by much the same factor.
    suspect = ((np.minimum(abs(size), abs(place)) > _OTHER_SCALE) & (abs(size - place) < abs(size + place) / 2)).any()
    restored = found.boxes / np.tile(np.exp(place), 2)
    if (truth.is_normalized != found.is_normalized and abs(place).min() > _FAR_OFF) or (
        enough and suspect and (_hit_rate(truth, found) < 0.2 or _is_mended(truth, found, restored))
    ):
        raise InputError(
            f"{results.at(0)}: boxes on another scale than those of {labels.path}, at about {np.exp(place[0]):.2g} "
            f"times their width and {np.exp(place[1]):.2g} their height; both must be in pixels of the same picture"
        )


def check_classes(labels: TableFile, results: TableFile) -> None:
    """Refuse results that give a class a number that the labels do not have. One that they do may be a real error."""
    kinds = [np.unique(file.table.classes) for file in (labels, results)]
    if max(map(len, kinds)) < 2 or any(NO_CLASS in each for each in kinds):
        return
    overlaps = _sampled(labels.table, results.table)
    close = overlaps.iou >= MATCH_IOU
    true, given = (
        overlaps.labels.classes[overlaps.label_row[close]],
        overlaps.results.classes[overlaps.result_row[close]],
    )
    for kind in np.unique(given):
        under, counts = np.unique(true[given == kind], return_counts=True)
        meant = under[counts.argmax()]
        if (
            meant != kind
            and counts.max() >= max(_FEWEST, 0.9 * counts.sum())
            and (given[true == meant] == kind).mean() > 0.9
        ):
            where = results.at(int((results.table.classes == kind).argmax()))
            message = f"{where}: its class {kind} is class {meant} in {labels.path}"
            if kind not in kinds[0]:
                raise InputError(f"{message}; renumber one of them, or ignore classes with --rule mot15")
            warn_input(f"{message}, and is scored as wrong")


def _typical(table: Table) -> np.ndarray:
    """The boxes' usual width and height; and how far right and down they reach."""
    sizes, reach = table.boxes[:, 2:] - table.boxes[:, :2], np.abs(table.boxes[:, 2:]) + 1e-12
    return np.array([np.median(sizes, axis=0), np.quantile(reach, 0.98, axis=0)])


def _sampled(labels: Table, results: Table) -> Overlaps:
    frames = np.intersect1d(labels.frames, results.frames)
    frames = frames[:: len(frames) // _SAMPLED_FRAMES + 1]
    return Overlaps.of(labels[np.isin(labels.frames, frames)], results[np.isin(results.frames, frames)])


def _hit_rate(labels: Table, results: Table) -> float:
    overlaps = _sampled(labels, results)
    hits = np.unique(overlaps.result_row[overlaps.iou >= MATCH_IOU])
    return len(hits) / max(min(len(overlaps.labels), len(overlaps.results)), 1)


def _is_mended(reference: Table, table: Table, boxes: np.ndarray) -> bool:
    return _hit_rate(reference, dataclasses.replace(table, boxes=boxes)) > _hit_rate(reference, table) + 0.3


def _fit(labels: Table, results: Table) -> float:
    """The mean of each result's best IoU."""
    overlaps = _sampled(labels, results)
    best = np.zeros(max(len(overlaps.results), 1))
    np.maximum.at(best, overlaps.result_row, overlaps.iou)
    return float(best.mean())
