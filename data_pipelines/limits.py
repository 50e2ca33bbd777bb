"""What input may be at most, and what is assumed of it. Input past a limit is refused before any work on it."""

import math

from data_pipelines.errors import InputError

DEFAULT_FPS = 30.0
MAX_FRAME = 10_000_000  # almost four days at that rate
MAX_BOXES = 4096  # in a frame
MAX_PIXELS = 80_000_000  # in a picture; 8K video has 33 million
MAX_GAP_SECONDS = 10.0  # that are filled by interpolation, as their frames wait in memory


def check_fps(fps: float) -> None:
    """Refuse what is no frame rate."""
    if not 0 < fps < math.inf:
        raise InputError(f"the frame rate must be above 0, not {fps}")


def check_size(name: object, width: int, height: int) -> None:
    """Refuse a picture that is too large."""
    if width * height > MAX_PIXELS:
        raise InputError(f"{name}: {width} x {height} pixels, and the limit is {MAX_PIXELS // 10**6} million")
