"""The built-in re-ID feature: colour histograms of a box's horizontal strips. It needs no network."""

import numpy as np

# Each box is sampled on a grid of this size, so its cost does not depend on its area.
_ROWS = 32
_COLUMNS = 10
_STRIPS = 8
_BRIGHTNESS_BINS = 12
_CHROMA_BINS = 5  # along each of two axes, red to green and yellow to blue
FEATURE_SIZE = _STRIPS * (_CHROMA_BINS**2 + _BRIGHTNESS_BINS)

_CENTRE_STD = 0.2  # of the columns' weights, in box widths; a box's sides are mostly background
_STRIP_STD = 0.5  # of the rows' weights, in strips; strips overlap, so that a small shift changes little
_BLACK_LEVEL = 16  # added to each channel, so that the noise in dark pixels is not taken for colour
_CHROMA_SCALE = 0.6  # the log ratio of two channels that falls halfway from grey to the outermost bin


def _centres(count: int) -> np.ndarray:
    return (np.arange(count, dtype=np.float32) + 0.5) / count


_ROW_POSITIONS = _centres(_ROWS)
_COLUMN_POSITIONS = _centres(_COLUMNS)
_COLUMN_WEIGHTS = np.exp(-0.5 * ((_COLUMN_POSITIONS - 0.5) / _CENTRE_STD) ** 2)
_STRIP_WEIGHTS = np.exp(-0.5 * ((_ROW_POSITIONS - _centres(_STRIPS)[:, None]) * _STRIPS / _STRIP_STD) ** 2)


def colour_histograms(image: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Returns a feature for each box, such that the cosine similarity of two is their Bhattacharyya coefficient.

    Args:
        image: uint8 [H, W, 3].
        boxes: [K, 4] as (x1, y1, x2, y2), in its pixels. Only the part of a box that is inside the image counts.

    Returns:
        float32 [K, `FEATURE_SIZE`]. A row is zero if its box is outside the image.
    """
    height, width, _ = image.shape
    x1, y1, x2, y2 = boxes.T[..., None]
    columns, column_is_inside = _pixel_indices(x1 + _COLUMN_POSITIONS * (x2 - x1), width)
    rows, row_is_inside = _pixel_indices(y1 + _ROW_POSITIONS * (y2 - y1), height)
    pixels = image[rows[:, :, None], columns[:, None]]
    red, green, blue = np.moveaxis(pixels, -1, 0).astype(np.float32, order="C")  # each [K, rows, columns]

    # Ratios of channels do not change with the strength of the light.
    log_red, log_green, log_blue = (np.log(channel + _BLACK_LEVEL) for channel in (red, green, blue))
    red_green = _soft_bins(_squash(log_red - log_green), _CHROMA_BINS)
    yellow_blue = _soft_bins(_squash((log_red + log_green) / 2 - log_blue), _CHROMA_BINS)
    brightness = _soft_bins(np.sqrt((red + green + blue) / (3 * 255)), _BRIGHTNESS_BINS)

    weights = (_COLUMN_WEIGHTS * column_is_inside)[:, None] * row_is_inside[..., None]
    chroma_by_row = np.moveaxis(red_green * weights, 0, -2) @ np.moveaxis(yellow_blue, 0, -1)
    brightness_by_row = np.einsum("bkrc,krc->krb", brightness, weights)
    by_row = np.concatenate([chroma_by_row.reshape(len(boxes), _ROWS, _CHROMA_BINS**2), brightness_by_row], axis=-1)
    features: np.ndarray = np.sqrt(_STRIP_WEIGHTS @ by_row).reshape(len(boxes), FEATURE_SIZE)
    return features


def _pixel_indices(positions: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns the nearest pixel to each position along one side of the image, and whether the position is inside."""
    return positions.clip(0, length - 1).astype(np.intp), (positions >= 0) & (positions < length)


def _squash(log_ratios: np.ndarray) -> np.ndarray:
    """Maps log ratios to the range from 0 to 1, with the finest resolution near grey."""
    squashed: np.ndarray = 0.5 + 0.5 * log_ratios / (np.abs(log_ratios) + _CHROMA_SCALE)
    return squashed


def _soft_bins(values: np.ndarray, count: int) -> np.ndarray:
    """Shares each of [K, rows, columns] values from 0 to 1 between its two nearest bins, along a new first axis."""
    bins = np.arange(count, dtype=np.float32)[:, None, None, None]
    shares: np.ndarray = np.maximum(1 - np.abs(values * (count - 1) - bins), 0)
    return shares
