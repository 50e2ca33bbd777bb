"""Reading and writing video, through PyAV."""

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Self

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace

from data_pipelines.errors import InputError


def probe(path: Path) -> tuple[float | None, int | None]:
    """A video's frame rate and its number of frames, where it states them."""
    with _open(path) as container:
        stream = container.streams.video[0]
        rate = stream.average_rate or stream.guessed_rate
        return float(rate) if rate else None, stream.frames or None


def read_frames(path: Path, pictures: bool = True) -> Iterator[tuple[float | None, np.ndarray | None]]:
    """Each frame's time in seconds from the first and, if `pictures` are wanted, its upright RGB picture."""
    count, origin = 0, None
    with _open(path) as container:
        try:
            for count, frame in enumerate(container.decode(video=0), 1):
                origin = frame.time if count == 1 else origin
                time = None if frame.time is None or origin is None else frame.time - origin
                yield time, _upright(frame) if pictures else None
        except av.FFmpegError as error:
            raise InputError(f"{path}: damaged after frame {count} ({error.strerror})") from error
    if not count:
        raise InputError(f"{path}: the video has no frames")


def _upright(frame: av.VideoFrame) -> np.ndarray:
    return np.ascontiguousarray(np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90)))


def _open(path: Path) -> av.container.InputContainer:
    try:
        container = av.open(str(path.absolute()))
    except av.FFmpegError as error:
        raise InputError(f"{path}: not a readable video ({error.strerror})") from error
    # FFmpeg would play a text file as scrolling "ANSI art".
    if not container.streams.video or container.format.name == "tty":
        container.close()
        raise InputError(f"{path}: not a video")
    return container


class VideoWriter:
    """An MP4 that browsers play: H.264 in 4:2:0, with its index at the front."""

    def __init__(self, path: Path, fps: float) -> None:
        self._container = av.open(str(path.absolute()), "w", format="mp4", options={"movflags": "+faststart"})
        rate = Fraction(fps).limit_denominator(1001)
        self._stream = self._container.add_stream("libx264", rate, options={"preset": "veryfast", "crf": "20"})
        codec = self._stream.codec_context
        codec.pix_fmt, codec.colorspace, codec.color_range = "yuv420p", Colorspace.ITU709, ColorRange.MPEG
        self._frames = 0

    def write(self, image: np.ndarray) -> None:
        """Append an RGB picture. An odd side gets one more pixel, which 4:2:0 needs."""
        if image.shape[0] % 2 or image.shape[1] % 2:
            image = np.pad(image, [(0, image.shape[0] % 2), (0, image.shape[1] % 2), (0, 0)], mode="edge")
        codec = self._stream.codec_context
        if not self._frames:
            codec.height, codec.width = image.shape[:2]
        frame = av.VideoFrame.from_ndarray(image, format="rgb24").reformat(
            codec.width, codec.height, codec.pix_fmt, dst_colorspace=Colorspace.ITU709
        )
        frame.pts = self._frames
        self._frames += 1
        self._container.mux(self._stream.encode(frame))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._container:
            if self._frames:
                self._container.mux(self._stream.encode())
