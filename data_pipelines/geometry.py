"""Box geometry in NumPy. A box is (x1, y1, x2, y2)."""

import numpy as np


def overlap(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For [..., A, 4] and [..., B, 4]: each pair's IoU, and the share of the first that the second covers."""
    x1, y1, x2, y2 = np.moveaxis(a, -1, 0).astype(np.float32, order="C")[..., :, None]
    u1, v1, u2, v2 = np.moveaxis(b, -1, 0).astype(np.float32, order="C")[..., None, :]
    width, height = np.minimum(x2, u2) - np.maximum(x1, u1), np.minimum(y2, v2) - np.maximum(y1, v1)
    shared, own = np.maximum(width, 0) * np.maximum(height, 0), np.abs((x2 - x1) * (y2 - y1)) + 1e-20
    return shared / (own + np.abs((u2 - u1) * (v2 - v1)) - shared), shared / own


def sizes(boxes: np.ndarray) -> np.ndarray:
    """(w, h, w, h), the unit of each corner's coordinate."""
    return np.tile(boxes[..., 2:] - boxes[..., :2], 2)


def has_area(boxes: np.ndarray) -> np.ndarray:
    """False for a box that is flat or inside out."""
    return (boxes[..., 2] > boxes[..., 0]) & (boxes[..., 3] > boxes[..., 1])
