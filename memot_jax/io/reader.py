"""What the readers of video files, streams and TIFF stacks have in common."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

import numpy as np


class LazyFrame(NamedTuple):
    """A frame whose conversion to RGB is put off, because many callers do not need it."""

    number: int  # from 1
    time: float | None  # seconds since the first frame, if the source tells
    size: tuple[int, int]  # (width, height)
    to_rgb: Callable[[], np.ndarray]  # returns uint8 [H, W, 3]
    pixel_aspect: float = 1.0
    is_damaged: bool = False  # if so, it could not be decoded, and has a neighbouring frame's image


class VideoReader(Protocol):
    """Reads one video's frames in order."""

    fps: float | None  # None if the video does not state it
    length: int | None  # the number of frames, if the video states it
    is_live: bool  # whether it has no known end, and cannot be read again
    is_real_time: bool  # whether it goes on without waiting for its reader

    def frames(self, may_skip: bool = True) -> Iterator[LazyFrame]:
        """Yields the frames. With `may_skip`, a real-time stream drops those that the caller is too slow for."""

    def interrupt(self) -> None:
        """Makes a `frames` that is waiting on another thread end soon."""


def first_frame_size(video: VideoReader) -> tuple[int, int]:
    """Returns the (width, height) of a video that can be read again."""
    return next(video.frames()).size
