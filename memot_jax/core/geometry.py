"""Box geometry in NumPy. A box is (x1, y1, x2, y2). `memot_jax.ops.boxes` has the JAX counterparts."""

import numpy as np

_MIN_AREA = 1e-20  # keeps the ratios finite for a box of no area
_MAX_NORMALIZED = 4  # smaller coordinates are taken as normalized ones, which may reach past the image's edge


def pairwise_iou(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Returns the IoU of every pair, as float32 [..., A, B], for `boxes` [..., A, 4] and `others` [..., B, 4]."""
    intersection, area, other_area = _pairwise_areas(boxes, others)
    return intersection / (area + other_area - intersection)


def pairwise_ioa(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Returns the fraction of each box's area that each other box covers. The shapes are those of `pairwise_iou`."""
    intersection, area, _ = _pairwise_areas(boxes, others)
    return intersection / area


def nms(boxes: np.ndarray, iou_threshold: float | np.ndarray) -> np.ndarray:
    """Runs greedy non-maximum suppression.

    Args:
        boxes: [K, 4], sorted by falling score.
        iou_threshold: a box is suppressed if its IoU with a kept box is above this. [K, K] gives one for each pair.

    Returns:
        [K] booleans, true for the boxes that are kept.
    """
    overlaps_better_box = np.tril(pairwise_iou(boxes, boxes) > iou_threshold, -1)
    kept = np.ones(len(boxes), bool)
    for row in np.flatnonzero(overlaps_better_box.any(axis=1)):
        kept[row] = not (overlaps_better_box[row] & kept).any()
    return kept


def to_corners(boxes: np.ndarray) -> np.ndarray:
    """Converts [N, 4] boxes from (centre x, centre y, width, height) to (x1, y1, x2, y2)."""
    centres = boxes[:, :2]
    half_sizes = boxes[:, 2:] / 2
    return np.concatenate([centres - half_sizes, centres + half_sizes], axis=1)


def side_lengths(boxes: np.ndarray) -> np.ndarray:
    """Returns (w, h, w, h) for each box, which turns an offset relative to the box's size into one for its corners."""
    return np.tile(boxes[..., 2:] - boxes[..., :2], 2)


def has_area(boxes: np.ndarray) -> np.ndarray:
    """Returns whether each box has a positive width and height."""
    return (boxes[..., 2:] > boxes[..., :2]).all(axis=-1)


def are_normalized(boxes: np.ndarray) -> bool:
    """Returns whether the coordinates are too small to be pixels, and so are fractions of the image's size."""
    return bool(np.abs(boxes).max(initial=0) < _MAX_NORMALIZED)


def _pairwise_areas(boxes: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns each pair's intersection [..., A, B], and the areas of `boxes` [..., A, 1] and `others` [..., 1, B]."""
    x1, y1, x2, y2 = np.moveaxis(boxes, -1, 0).astype(np.float32, order="C")[..., :, None]
    other_x1, other_y1, other_x2, other_y2 = np.moveaxis(others, -1, 0).astype(np.float32, order="C")[..., None, :]
    width = np.minimum(x2, other_x2) - np.maximum(x1, other_x1)
    height = np.minimum(y2, other_y2) - np.maximum(y1, other_y1)
    intersection = np.maximum(width, 0) * np.maximum(height, 0)
    area = np.abs((x2 - x1) * (y2 - y1)) + _MIN_AREA
    other_area = np.abs((other_x2 - other_x1) * (other_y2 - other_y1))
    return intersection, area, other_area


def bottom_centres(boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns x and y of the middle of the lower edge of [K, 4] boxes, which is where their objects stand."""
    left, _, right, bottom = boxes.T
    return (left + right) / 2, bottom
