"""Checks for labels and results that are each valid, but number their frames in different ways."""

import dataclasses

import numpy as np

from memot_jax.core.errors import InputError, warn_input
from memot_jax.core.geometry import pairwise_iou
from memot_jax.evaluation.fit import has_enough_boxes, mean_best_iou, sample_overlaps
from memot_jax.evaluation.overlaps import Overlaps
from memot_jax.io.tables import Table, TableFile

# How much evidence tells a mistake in the files from a bad tracker. A fit is a mean IoU.
_MIN_FIT = 0.45  # once the frames are renumbered
_MIN_FIT_GAIN = 0.1
_SLIGHT_FIT_GAIN = 0.015  # which is worth a warning, for results that end a frame early
_GOOD_FIT = 0.6  # above this, only the offset that makes both files end together is tried
_MIN_VOTED_OFFSET = 10  # frames; a tracker whose boxes lag or lead would pass for a smaller one

_VOTERS = 40  # result boxes that are compared with the labels of every frame
_VOTE_IOU = 0.7


def check_first_frames(labels: TableFile, results: TableFile, last_frame: int | None) -> None:
    """Raises `InputError` if one file counts its frames from 0, and the other's start cannot be told."""
    if labels.counts_from_zero == results.counts_from_zero or not (len(labels.table) and len(results.table)):
        return
    from_zero, other = (labels, results) if labels.counts_from_zero else (results, labels)
    # Only a file that counts from 1 can reach the last frame.
    if not other.start_is_known and other.table.frames[-1] < (last_frame or from_zero.table.frames[-1]):
        offset = 1 if other is results else -1
        raise InputError(
            f"{from_zero.location(0)}: its frames count from 0, and those of {other.path} could count from 0 or 1; "
            f"give --frame-offset {offset} if they count from 0, and --frame-offset 0 if from 1"
        )


def check_frame_numbers(labels: TableFile, results: TableFile, targets: Table, sample: Overlaps) -> None:
    """Raises `InputError` if the results fit the labels far better when their frames are shifted or spread out.

    Args:
        labels: the label file.
        results: the results file.
        targets: the labels that are scored.
        sample: what `sample_overlaps` gives for those and the results.
    """
    tracks = results.table
    if not (len(targets) and len(tracks)):
        return
    fit = mean_best_iou(sample)
    end_offset = int(targets.frames[-1] - tracks.frames[-1])
    if fit > _GOOD_FIT and not end_offset:
        return
    least_fit = max(_MIN_FIT, fit + _MIN_FIT_GAIN)
    if not (has_enough_boxes(targets) and has_enough_boxes(tracks)):
        least_fit = np.inf

    offsets = {end_offset, _vote_for_offset(targets, tracks) if fit < _GOOD_FIT else 0}
    fits = {
        offset: _fit(targets, _with_frames(tracks, tracks.frames + offset))
        for offset in offsets
        if _is_plausible(offset, targets, tracks)
    }
    offset = max(fits, key=fits.__getitem__, default=0)
    if offset and fits[offset] > least_fit:
        raise InputError(f"{_describe_offset(results, offset)}{_advise_range(targets, tracks, offset)}, or --no-checks")
    if offset == 1 and fits[offset] > fit + _SLIGHT_FIT_GAIN:
        warn_input(f"{_describe_offset(results, offset)} if it counts from 0")

    _check_not_numbered_by_sample(results, tracks, labels, targets, least_fit)
    _check_not_numbered_by_sample(labels, targets, results, tracks, least_fit)


def _describe_offset(results: TableFile, offset: int) -> str:
    distance = "a frame" if abs(offset) == 1 else f"{abs(offset)} frames"
    direction = "later" if offset > 0 else "earlier"
    return f"{results.path} fits the labels better {distance} {direction}; give --frame-offset {offset}"


def _advise_range(targets: Table, tracks: Table, offset: int) -> str:
    """Returns the option that leaves out the labels before the shifted results begin, if there are many."""
    if offset < _MIN_VOTED_OFFSET or targets.frames[0] > offset:
        return ""
    return f" (with --score-frames {offset + 1}-{tracks.frames[-1] + offset} to score only that part)"


def _vote_for_offset(targets: Table, tracks: Table) -> int:
    """Returns the large offset that most often takes a result to a label in the same place, or else 0."""
    voters = tracks[:: len(tracks) // _VOTERS + 1]
    votes = []
    for frame, box in zip(voters.frames, voters.boxes, strict=True):
        centre_x = (box[0] + box[2]) / 2
        nearby = np.flatnonzero((targets.boxes[:, 0] < centre_x) & (centre_x < targets.boxes[:, 2]))
        iou = pairwise_iou(box[None], targets.boxes[nearby])[0]
        is_close = iou > _VOTE_IOU
        votes.append((targets.frames[nearby[is_close]] - frame, iou[is_close] - _VOTE_IOU))
    offsets, weights = map(np.concatenate, zip(*votes, strict=True))
    if not len(offsets):
        return 0
    candidates, indices = np.unique(offsets, return_inverse=True)
    offset = int(candidates[np.bincount(indices, weights).argmax()])
    return offset if abs(offset) >= _MIN_VOTED_OFFSET else 0


def _is_plausible(offset: int, targets: Table, tracks: Table) -> bool:
    """Returns whether the files' first and last frames allow an offset. If not, the tracker only lags or leads."""
    if not offset or _shared_span(targets, tracks, offset) < _shared_span(targets, tracks, 0):
        return False
    ends_late = tracks.frames[-1] > targets.frames[-1]
    starts_late = tracks.frames[0] + offset >= targets.frames[0]
    return offset > 0 or bool(ends_late and (starts_late or offset <= -_MIN_VOTED_OFFSET))


def _shared_span(targets: Table, tracks: Table, offset: int) -> int:
    """Returns how many frames lie within both tables' spans, once the results are shifted."""
    return int(min(targets.frames[-1], tracks.frames[-1] + offset) - max(targets.frames[0], tracks.frames[0] + offset))


def _check_not_numbered_by_sample(
    file: TableFile, table: Table, other_file: TableFile, other: Table, least_fit: float
) -> None:
    """Raises `InputError` if a file has every nth frame of the other, and numbers them 1, 2, 3."""
    last_frame = int(table.frames[-1])
    other_last_frame = int(other.frames[-1])
    steps = {round(other_last_frame / last_frame), (other_last_frame - 1) // max(last_frame - 1, 1)}
    for step in sorted(step for step in steps if step > 1):
        for first in 1, step:
            if _fit(other, _with_frames(table, first + step * (table.frames - 1))) > least_fit:
                raise InputError(
                    f"{file.path}: its frames 1, 2, 3 fit frames {first}, {first + step}, {first + 2 * step} of "
                    f"{other_file.path}; number them as the video does, or score them as they are with --no-checks"
                )


def _with_frames(table: Table, frames: np.ndarray) -> Table:
    return dataclasses.replace(table, frames=frames)


def _fit(labels: Table, results: Table) -> float:
    return mean_best_iou(sample_overlaps(labels, results))
