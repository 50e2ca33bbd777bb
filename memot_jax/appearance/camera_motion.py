"""Measuring how the background has shifted between two frames, by the cross-correlation of small copies of them."""

import itertools

import numpy as np
from scipy import fft, ndimage

_THUMBNAIL_SIDE = 120  # cells along an image's longer side, roughly
_SAMPLES_PER_SIDE = 2  # a cell is the mean of this many of its pixels, squared
_GREEN = 1  # the channel that stands for brightness
_HIGH_PASS_CELLS = 5
_SATURATING_CONTRAST = 3.0  # grey levels; any stronger edge counts the same, so that a caption cannot outvote a street

_STILL_CORRELATION = 0.9  # frames that agree this well as they lie have not shifted
_PEAK_RADIUS = 2  # cells
_MAX_RIVAL_PEAK = 0.75  # as a fraction of the best; above it, the background repeats or two things move apart
# A shift must hold across the image, or it is that of an object that the detector missed.
_TILES_PER_SIDE = 4
_MIN_AGREEING_TILES = 6
_MIN_TILE_CORRELATION = 0.2
_MIN_SHIFT = 0.1  # cells; a smaller one is noise


def background_texture(image: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Returns a small, high-pass copy of an image, from -1 to 1, which is 0 inside the boxes.

    Args:
        image: uint8 [H, W, 3].
        boxes: [K, 4] as (x1, y1, x2, y2), in its pixels.
    """
    height, width, _ = image.shape
    step = max(round(max(height, width) / _THUMBNAIL_SIDE / _SAMPLES_PER_SIDE), 1)  # in pixels, between samples
    cell = step * _SAMPLES_PER_SIDE
    shape = np.array([height // cell, width // cell])
    thumbnail = np.zeros(shape, np.float32)
    for top, left in itertools.product(range(step // 2, cell, step), repeat=2):
        thumbnail += image[top::cell, left::cell, _GREEN][: shape[0], : shape[1]]
    thumbnail /= _SAMPLES_PER_SIDE**2
    contrast = thumbnail - ndimage.uniform_filter(thumbnail, _HIGH_PASS_CELLS)
    texture: np.ndarray = np.clip(contrast / _SATURATING_CONTRAST, -1, 1)

    margin = _HIGH_PASS_CELLS // 2  # how far the filter spreads an object's outline
    padded = boxes / cell + np.array([-margin, -margin, margin + 1, margin + 1])
    for x1, y1, x2, y2 in padded.clip(0, shape.max()).astype(int).tolist():
        texture[y1:y2, x1:x2] = 0
    return texture


def background_shift(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Returns how far the background has moved, as (x, y) in fractions of the image's size, or zeros if in doubt.

    The arguments come from `background_texture`. A shift of up to about a third of the image is found.
    """
    if before.shape != after.shape or min(after.shape) < _TILES_PER_SIDE * _HIGH_PASS_CELLS:
        return np.zeros(2)
    if 2 * np.vdot(before, after) >= _STILL_CORRELATION * (np.vdot(before, before) + np.vdot(after, after)):
        return np.zeros(2)
    shape = np.array([fft.next_fast_len(side, real=True) for side in after.shape])
    correlation = fft.irfft2(fft.rfft2(after, shape) * fft.rfft2(before, shape).conj(), shape)
    peak = (np.unravel_index(correlation.argmax(), shape) + shape // 2) % shape - shape // 2

    # The correlation is circular, so this puts the peak at [_PEAK_RADIUS, _PEAK_RADIUS].
    centred = np.roll(correlation, _PEAK_RADIUS - peak, axis=(0, 1))
    near = slice(_PEAK_RADIUS - 1, _PEAK_RADIUS + 2)
    shift = peak + np.array([_vertex(*centred[near, _PEAK_RADIUS]), _vertex(*centred[_PEAK_RADIUS, near])])
    if np.abs(shift).max() < _MIN_SHIFT:
        return np.zeros(2)
    best = centred[_PEAK_RADIUS, _PEAK_RADIUS]
    centred[: 2 * _PEAK_RADIUS + 1, : 2 * _PEAK_RADIUS + 1] = 0
    if centred.max() >= _MAX_RIVAL_PEAK * best or not _holds_across_image(np.roll(before, peak, axis=(0, 1)), after):
        return np.zeros(2)
    fractions: np.ndarray = shift / after.shape
    return fractions[::-1]


def _vertex(left: float, middle: float, right: float) -> float:
    """Returns where the parabola through three evenly spaced values peaks, relative to the middle one."""
    curvature = 2 * middle - left - right
    return (right - left) / (2 * curvature) if curvature > 0 else 0.0


def _holds_across_image(aligned: np.ndarray, after: np.ndarray) -> bool:
    """Returns whether enough tiles of two aligned textures are correlated."""

    def tile_sums(values: np.ndarray) -> np.ndarray:
        for axis, length in enumerate(after.shape):
            values = np.add.reduceat(values, np.arange(_TILES_PER_SIDE) * length // _TILES_PER_SIDE, axis)
        return values

    energies = tile_sums(aligned**2 + after**2) / 2
    agrees = tile_sums(aligned * after) > _MIN_TILE_CORRELATION * energies
    return bool(agrees.sum() >= _MIN_AGREEING_TILES)
