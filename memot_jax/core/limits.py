"""The limits on input. Input past a limit is refused before any work is done on it."""

import math
import numbers

from memot_jax.core.errors import InputError

MAX_FRAME = 10_000_000  # the highest frame number: almost four days at 30 fps
MAX_BOXES = 4096  # per frame
MAX_PIXELS = 80_000_000  # per image; 8K video has 33 million
MAX_TABLE_BYTES = 8 * 10**9  # of one file; ten million rows take 0.5 GB as text, and 2 GB as JSON
MAX_GAP_SECONDS = 10.0  # the longest gap to interpolate, because its frames wait in memory


def check_fps(fps: float) -> None:
    """Raises `InputError` unless `fps` is a positive, finite frame rate."""
    if not 0 < fps < math.inf:
        raise InputError(f"the frame rate must be above 0, not {fps}")


def check_detect_fps(detect_fps: object) -> None:
    """Raises `InputError` unless `detect_fps` is None, "auto", "all", or a rate whose gaps can be filled."""
    lowest = 1 / MAX_GAP_SECONDS
    is_a_rate = isinstance(detect_fps, numbers.Real) and float(detect_fps) >= lowest
    if not is_a_rate and detect_fps not in (None, "auto", "all"):
        raise InputError(f'the detector\'s rate is "auto", "all" or a number from {lowest:g} up, not {detect_fps!r}')


def check_image_size(name: object, width: int, height: int) -> None:
    """Raises `InputError` if an image has more than `MAX_PIXELS`. `name` identifies it in the message."""
    if width * height > MAX_PIXELS:
        raise InputError(f"{name}: {width} x {height} pixels, and the limit is {MAX_PIXELS // 10**6} million")


def check_table_size(name: object, byte_count: int) -> None:
    """Raises `InputError` if a table has more than `MAX_TABLE_BYTES`. `name` identifies it in the message."""
    if byte_count > MAX_TABLE_BYTES:
        raise InputError(f"{name}: {byte_count / 10**9:.1f} GB, and the limit is {MAX_TABLE_BYTES // 10**9}; split it")
