"""The built-in re-ID feature: colour histograms of a box's horizontal strips. It needs no network."""

import numpy as np

# Each box is sampled on a grid of this size, so its cost does not depend on its area.
_ROWS = 24
_COLUMNS = 8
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
_SAMPLE_WEIGHTS = np.kron(_STRIP_WEIGHTS, _COLUMN_WEIGHTS)  # [strips, rows * columns]


def colour_histograms(image: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Returns a feature for each box, such that the cosine similarity of two is their Bhattacharyya coefficient.

    Args:
        image: uint8 [H, W, 3].
        boxes: [K, 4] as (x1, y1, x2, y2), in its pixels. Only the part of a box that is inside the image counts.

    Returns:
        float32 [K, `FEATURE_SIZE`]. A row is zero if its box is outside the image.
    """
    height, width, _ = image.shape
    x1, y1, x2, y2 = boxes.T
    columns, column_is_inside = _pixel_indices(x1 + _COLUMN_POSITIONS[:, None] * (x2 - x1), width)
    rows, row_is_inside = _pixel_indices(y1 + _ROW_POSITIONS[:, None] * (y2 - y1), height)
    # The samples are laid out as [rows, columns, K], so that the sum into strips is one matrix product.
    pixels = image[rows[:, None], columns]
    channels = np.moveaxis(pixels, -1, 0).astype(np.float32, order="C")

    # Ratios of channels do not change with the strength of the light.
    log_red, log_green, log_blue = np.log(channels + _BLACK_LEVEL)
    red_green = _soft_bins(_squash(log_red - log_green), _CHROMA_BINS)
    yellow_blue = _soft_bins(_squash((log_red + log_green) / 2 - log_blue), _CHROMA_BINS)
    brightness = _soft_bins(np.sqrt(channels.sum(axis=0) / (3 * 255)), _BRIGHTNESS_BINS)

    is_inside = (row_is_inside[:, None] & column_is_inside).astype(np.float32)
    chroma = ((red_green * is_inside)[:, None] * yellow_blue).reshape(_CHROMA_BINS**2, *is_inside.shape)
    histograms = [
        _SAMPLE_WEIGHTS @ bins.reshape(len(bins), _ROWS * _COLUMNS, len(boxes))
        for bins in (chroma, brightness * is_inside)
    ]
    features: np.ndarray = np.sqrt(np.concatenate(histograms)).reshape(FEATURE_SIZE, len(boxes)).T
    return features


def _pixel_indices(positions: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns the nearest pixel to each position along one side of the image, and whether the position is inside."""
    return positions.clip(0, length - 1).astype(np.intp), (positions >= 0) & (positions < length)


def _squash(log_ratios: np.ndarray) -> np.ndarray:
    """Maps log ratios to the range from 0 to 1, with the finest resolution near grey."""
    squashed: np.ndarray = 0.5 + 0.5 * log_ratios / (np.abs(log_ratios) + _CHROMA_SCALE)
    return squashed


def _soft_bins(values: np.ndarray, count: int) -> np.ndarray:
    """Shares each of [rows, columns, K] values from 0 to 1 between its two nearest bins, along a new first axis."""
    bins = np.arange(count, dtype=np.float32)[:, None, None, None]
    shares: np.ndarray = np.abs(values * (count - 1) - bins)
    np.subtract(1, shares, out=shares)
    return shares.clip(0, 1, out=shares)
