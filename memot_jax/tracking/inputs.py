"""What users hand to `Tracker.update`, checked and made into plain arrays."""

import warnings
from typing import Any, NamedTuple

import numpy as np

from data_pipelines.errors import InputError
from data_pipelines.limits import MAX_BOXES, check_size

_LARGEST_CLASS = 2**31 - 1


class Sight(NamedTuple):
    """A frame as a model's step takes it."""

    inputs: dict[str, np.ndarray]
    scale: np.ndarray | None = None  # from the model's boxes to pixels, if they are in shares of the picture


def check_image(image: Any) -> np.ndarray:
    """An RGB picture."""
    pixels = np.asarray(image)
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] != 3 or not pixels.size:
        raise InputError(f"an image is uint8 [H, W, 3] in RGB order, not {pixels.dtype} {list(pixels.shape)}")
    check_size("the image", pixels.shape[1], pixels.shape[0])
    return pixels


def check_detections(boxes: Any, scores: Any, classes: Any, features: Any) -> dict[str, np.ndarray]:
    """A step's inputs, unpadded. Scores are 1, and classes 0, if they are not given; `features` are left out."""
    corners = _array(boxes, "boxes")
    corners = corners.reshape(-1, 4) if corners.shape == (4,) or not corners.size else corners
    if corners.ndim != 2 or corners.shape[1] != 4:
        raise InputError(f"boxes are [K, 4] as (x1, y1, x2, y2), not {list(corners.shape)}")
    count = len(corners)
    if count > MAX_BOXES:
        raise InputError(f"{count:,} boxes in a frame, and the limit is {MAX_BOXES:,}; drop the least sure")
    inverted = corners[:, 2:] < corners[:, :2]
    if np.count_nonzero(inverted) and 2 * np.count_nonzero(inverted.any(axis=1)) > max(count, 2):
        warnings.warn("most boxes are inside out, and are skipped: are they (x1, y1, x2, y2)?", stacklevel=4)
    found = {
        "boxes": corners,
        "scores": np.ones(count, np.float32) if scores is None else _column(scores, "scores", count, np.float32),
        "classes": np.zeros(count, np.int32) if classes is None else _classes(classes, count),
    }
    if features is not None and count:
        found["features"] = _array(features, "features")
        if found["features"].ndim != 2 or len(found["features"]) != count:
            raise InputError(f"features are [{count}, F] for {count} boxes, not {list(found['features'].shape)}")
    return found


def _classes(classes: Any, count: int) -> np.ndarray:
    numbers = _column(classes, "classes", count, np.float64)
    if (bad := (numbers % 1 != 0) | (np.abs(numbers) > _LARGEST_CLASS)).any():
        raise InputError(f"classes are whole numbers, but row {bad.argmax()} is {numbers[bad][0]:g}")
    return numbers.astype(np.int32)


def _column(values: Any, name: str, count: int, dtype: type) -> np.ndarray:
    column = _array(values, name, dtype)
    if column.size != count:
        raise InputError(f"{count} boxes, but {name} have shape {list(column.shape)}")
    return column.reshape(count)


def _array(values: Any, name: str, dtype: type = np.float32) -> np.ndarray:
    if hasattr(values, "detach"):  # a PyTorch tensor, which may want a gradient or be bfloat16
        values = values.detach().cpu().double()
    try:
        array: np.ndarray = np.asarray(values, dtype)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} are not an array of numbers ({error})") from error
    if np.count_nonzero(np.isfinite(array)) < array.size:
        raise InputError(f"{name}: row {np.argwhere(~np.isfinite(np.atleast_1d(array)))[0, 0]} is NaN or infinite")
    return array
