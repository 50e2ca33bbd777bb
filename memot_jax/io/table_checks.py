"""The checks that a table passes whatever its format: its frames, its classes and its ids."""

import numpy as np

from memot_jax.core.errors import warn_input
from memot_jax.core.geometry import pairwise_iou
from memot_jax.core.limits import MAX_BOXES, MAX_FRAME
from memot_jax.io.readers.columns import Columns

_MIN_IDS_PER_CLASS = 1000  # so that car 7 becomes 1007

# Ids look like row numbers once they jump across the image, or vanish, more often than a tracker's would.
_MAX_COINCIDENCES = 4
_MAX_JUMP_FRACTION = 0.05


def check_frames_and_classes(columns: Columns, last_frame: int | None) -> None:
    """Rejects a frame or a class that is fractional or out of range, and a frame with too many boxes."""
    values = columns.values
    frames = values["frame"]
    columns.reject_rows(frames % 1 != 0, "the frame is not a whole number")
    if "class" in values:
        columns.reject_rows(values["class"] % 1 != 0, "the class is not a whole number")
        columns.reject_rows(np.abs(values["class"]) >= 2**31, "the class is past the limit of 2^31")
    columns.reject_rows(frames < 0, "frame {frame}, but frames count from 1, or from 0")
    if last_frame:
        columns.reject_rows(frames > last_frame, f"frame {{frame}} is past the sequence's last, {last_frame}")
    columns.reject_rows(frames > MAX_FRAME, f"frame {{frame}} is past the limit of {MAX_FRAME:,}")
    if last_frame and frames.max(initial=0) == last_frame:
        columns.reject_rows(frames == 0, f"frame 0, and frame {last_frame} too, but there are only {last_frame} frames")

    box_counts = np.bincount(frames.astype(np.int64), minlength=1)
    if box_counts.max() > MAX_BOXES:
        message = f"frame {{frame}} has {box_counts.max():,} boxes, and the limit is {MAX_BOXES:,}"
        columns.reject_rows(frames == box_counts.argmax(), message)


def distinct_ids(columns: Columns) -> np.ndarray:
    """Returns an id for each row that no other row in its frame has.

    Some trackers count from 1 in each class, so that person 7 and car 7 are two tracks. Each class then gets its own
    thousands: 7 and 1007. An id that a frame has twice within one class raises `InputError`.
    """
    values = columns.values
    ids = values["id"].astype(np.int64, copy=False)
    if not _repeats(ids, values["frame"]).any():
        return ids
    if "class" in values:
        _, class_ranks = np.unique(values["class"], return_inverse=True)
        if ids.max() >= 2**31:  # The sums would not fit.
            _, ids = np.unique(ids, return_inverse=True)
        ids = ids + class_ranks * max(10 ** len(str(ids.max())), _MIN_IDS_PER_CLASS)
    columns.reject_rows(_repeats(ids, values["frame"]), "id {id} appears twice in frame {frame}")
    warn_input(f"{columns.places.path}: its ids count anew in each class, so each class gets its own thousands here")
    return ids


def ids_only_count_rows(frames: np.ndarray, ids: np.ndarray, boxes: np.ndarray) -> bool:
    """Returns whether the ids in each frame are consecutive and follow no object, as a detector's might."""
    order = np.lexsort((ids, frames))
    if (np.diff(ids[order])[np.diff(frames[order]) == 0] != 1).any():
        return False
    _, first_rows = np.unique(frames[order], return_index=True)
    first_ids = ids[order[first_rows]]
    if len(np.unique(ids)) == len(ids):  # they count on through the file
        return len(first_ids) > _MAX_COINCIDENCES
    if (first_ids != first_ids[0]).any():  # they do not start anew in each frame either
        return False

    # An object may come back anywhere after a gap, so only a jump from one of the file's frames to the next counts.
    _, frame_indices = np.unique(frames, return_inverse=True)
    order = np.lexsort((frames, ids))
    continued = np.flatnonzero((np.diff(ids[order]) == 0) & (np.diff(frame_indices[order]) == 1))
    jumps = pairwise_iou(boxes[order[continued], None], boxes[order[continued + 1], None]) == 0
    return bool(jumps.sum() > _MAX_COINCIDENCES and jumps.mean() > _MAX_JUMP_FRACTION)


def _repeats(ids: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """Returns a mask [K] of the rows whose id an earlier row of their frame has."""
    repeats = np.zeros(len(ids), bool)
    frame_steps = np.diff(frames)
    is_in_order = (frame_steps > 0) | ((frame_steps == 0) & (np.diff(ids) > 0))
    if not is_in_order.all():  # Most files are, which saves the sort.
        order = np.lexsort((ids, frames))
        repeats[order[1:]] = (np.diff(frames[order]) == 0) & (np.diff(ids[order]) == 0)
    return repeats
