"""Telling frames that nobody labelled from frames that have no objects in them."""

import numpy as np

from memot_jax.core.errors import InputError, warn_input
from memot_jax.evaluation.overlaps import MATCH_IOU, Overlaps
from memot_jax.io.tables import Table, TableFile

# An object that is glimpsed a few times does not make its frames keyframes.
_MIN_KEYFRAMES = 3
_MIN_KEYFRAME_BOXES = 6
_MIN_SKIP_FRACTION = 2 / 3  # of the steps from one labelled frame to the next

_MIN_STRETCH = 10  # frames; a tracker often keeps a box for fewer after its object has gone
# No tracker keeps its boxes for this many frames, or for about as long as all the labels last.
_SURE_STRETCH = 100
_SURE_STRETCH_FRACTION = 0.8


def has_only_keyframes(table: Table) -> bool:
    """Returns whether a table skips frames as a rule, as labels on every fifth frame do."""
    frames = np.unique(table.frames)
    if len(frames) < _MIN_KEYFRAMES or len(table) < _MIN_KEYFRAME_BOXES:
        return False
    return bool(np.mean(np.diff(frames) > 1) > _MIN_SKIP_FRACTION)


def has_every_nth_frame(table: Table) -> bool:
    """Returns whether a table skips frames at a fixed step, which a tracker that only misses objects does not."""
    return has_only_keyframes(table) and bool(np.gcd.reduce(np.diff(table.frames)) > 1)


def check_coverage(labels: TableFile, results: TableFile) -> None:
    """Checks for long stretches with no labels, through which the tracks of the labelled objects go on.

    It raises `InputError` where several objects at once show that, and warns where the evidence is weaker.
    """
    if not (len(labels.table) and len(results.table)):
        return
    tracks = results.table[~results.table.lost]
    frames = np.unique(labels.table.frames)
    edges = np.array([results.table.frames[0] - 1, *frames, results.table.frames[-1] + 1])
    stretches = []
    object_counts = []
    for index in np.flatnonzero(np.diff(edges) > _MIN_STRETCH):
        stretch = range(edges[index] + 1, edges[index + 1])
        if object_count := _count_objects_that_go_on(labels.table, tracks, stretch):
            stretches.append(stretch)
            object_counts.append(object_count)
    if not stretches:
        return
    message = (
        f"{labels.path} has no labels in frames {stretches[0][0]} to {stretches[0][-1]}, where the tracks of "
        f"{results.path} go on; give --score-frames labelled if nobody labelled them, or --score-frames all if they "
        "are empty"
    )
    is_long = sum(map(len, stretches)) >= min(_SURE_STRETCH, _SURE_STRETCH_FRACTION * len(frames))
    if is_long and max(object_counts) > 1:
        raise InputError(message)
    warn_input(message)


def _count_objects_that_go_on(labels: Table, tracks: Table, stretch: range) -> int:
    """Returns how many objects next to a stretch have a track that goes on in it, or 0 if few have one."""
    inside = tracks.between(stretch[0], stretch[-1])
    ids, lengths = np.unique(inside.ids, return_counts=True)
    lasting_ids = ids[lengths >= _MIN_STRETCH]
    counts = [0]
    for frame in stretch.start - 1, stretch.stop:
        objects = labels.between(frame, frame)
        if not len(objects) or len(inside) < len(objects) * len(stretch) / 2:
            continue
        overlaps = Overlaps.between(objects, tracks.between(frame, frame))
        goes_on = (overlaps.iou >= MATCH_IOU) & np.isin(overlaps.results.ids[overlaps.result_rows], lasting_ids)
        count = len(np.unique(overlaps.label_rows[goes_on]))
        if 3 * count >= min(len(objects), len(overlaps.results)):
            counts.append(count)
    return max(counts)
