"""Writing video, through PyAV."""

from fractions import Fraction
from pathlib import Path
from typing import Self

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace

_TICK = Fraction(1, 90_000)  # seconds


class VideoWriter:
    """An MP4 that browsers play: H.264 in 4:2:0, with its index at the front."""

    def __init__(self, path: Path, fps: float) -> None:
        self._container = av.open(str(path.absolute()), "w", format="mp4", options={"movflags": "+faststart"})
        rate = Fraction(fps).limit_denominator(1001)
        self._stream = self._container.add_stream("libx264", rate, options={"preset": "veryfast", "crf": "20"})
        codec = self._stream.codec_context
        codec.pix_fmt, codec.colorspace, codec.color_range = "yuv420p", Colorspace.ITU709, ColorRange.MPEG
        codec.time_base = self._stream.time_base = _TICK
        self._frames, self._fps, self._last = 0, fps, -1

    def write(self, image: np.ndarray, time: float | None = None) -> None:
        """Append an RGB picture, at `time` seconds or else at the steady rate. An odd side gets one more pixel."""
        if image.shape[0] % 2 or image.shape[1] % 2:
            image = np.pad(image, [(0, image.shape[0] % 2), (0, image.shape[1] % 2), (0, 0)], mode="edge")
        codec = self._stream.codec_context
        if not self._frames:
            codec.height, codec.width = image.shape[:2]
        frame = av.VideoFrame.from_ndarray(image, format="rgb24").reformat(
            codec.width, codec.height, codec.pix_fmt, dst_colorspace=Colorspace.ITU709
        )
        self._last = max(round((self._frames / self._fps if time is None else time) / _TICK), self._last + 1)
        frame.pts, frame.time_base = self._last, _TICK
        self._frames += 1
        self._container.mux(self._stream.encode(frame))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._container:
            if self._frames:
                self._container.mux(self._stream.encode())
