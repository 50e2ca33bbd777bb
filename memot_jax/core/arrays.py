"""Padding and hashing NumPy arrays."""

import hashlib
from collections.abc import Iterable

import numpy as np


def pad_to(array: np.ndarray, shape: tuple[int, ...], fill: float = 0) -> np.ndarray:
    """Returns a copy of `array` with this shape. Each axis is padded with `fill`, or cut, at its end."""
    common = tuple(slice(min(old, new)) for old, new in zip(array.shape, shape, strict=True))
    padded = np.full(shape, fill, array.dtype)
    padded[common] = array[common]
    return padded


def digest(arrays: Iterable[np.ndarray]) -> str:
    """Returns the SHA-256 of the arrays' bytes, in order, as hexadecimal digits."""
    hasher = hashlib.sha256()
    for array in arrays:
        hasher.update(array.tobytes())
    return hasher.hexdigest()
