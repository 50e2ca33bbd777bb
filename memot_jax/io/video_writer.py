"""Writing an MP4 with PyAV."""

from fractions import Fraction
from pathlib import Path
from typing import Self

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace

from memot_jax.io.audio import AudioCopier

_TIME_BASE = Fraction(1, 90_000)  # seconds; MPEG's clock, which divides evenly by the common frame rates
_MAX_DENOMINATOR = 1001  # as in 30000/1001 fps


class VideoWriter:
    """Writes an MP4 that browsers play: H.264 in 4:2:0, with its index at the front. Use it in a `with` block.

    Args:
        path: the file to write.
        fps: the nominal frame rate.
        sound_from: a video file whose sound is carried over, if it has any.
    """

    def __init__(self, path: Path, fps: float, sound_from: Path | None = None) -> None:
        self._container = av.open(path, "w", format="mp4", options={"movflags": "+faststart"})
        rate = Fraction(fps).limit_denominator(_MAX_DENOMINATOR)
        self._stream = self._container.add_stream("libx264", rate, options={"preset": "veryfast", "crf": "20"})
        self._stream.time_base = _TIME_BASE
        self._codec = self._stream.codec_context
        self._codec.time_base = _TIME_BASE
        self._codec.pix_fmt = "yuv420p"
        self._codec.colorspace = Colorspace.ITU709
        self._codec.color_range = ColorRange.MPEG
        self._audio = AudioCopier(sound_from, self._container) if sound_from else None
        self._fps = fps
        self._frame_count = 0
        self._last_timestamp = -1

    def write(self, image: np.ndarray, time: float | None = None, pixel_aspect: float = 1.0) -> None:
        """Appends a frame. The first sets the video's size and pixel shape, and later ones are scaled to match.

        Args:
            image: uint8 [H, W, 3] in RGB order. An odd side gets one more pixel, as 4:2:0 requires.
            time: seconds since the first frame. By default the frames follow each other at `fps`.
            pixel_aspect: a pixel's width over its height, as shown.
        """
        height, width, _ = image.shape
        if height % 2 or width % 2:
            image = np.pad(image, [(0, height % 2), (0, width % 2), (0, 0)], mode="edge")
        codec = self._codec
        if not self._frame_count:
            codec.height, codec.width = image.shape[:2]
            codec.sample_aspect_ratio = Fraction(pixel_aspect).limit_denominator(_MAX_DENOMINATOR)
        if time is None:
            time = self._frame_count / self._fps
        frame = av.VideoFrame.from_ndarray(image, format="rgb24")
        frame = frame.reformat(codec.width, codec.height, codec.pix_fmt, dst_colorspace=Colorspace.ITU709)
        self._last_timestamp = max(round(time / _TIME_BASE), self._last_timestamp + 1)
        frame.pts = self._last_timestamp
        frame.time_base = _TIME_BASE
        self._frame_count += 1
        self._container.mux(self._stream.encode(frame))
        if self._audio:
            self._audio.write_until(time + 1 / self._fps)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._container:
            if self._frame_count:
                self._container.mux(self._stream.encode())
            if self._audio:
                self._audio.close()
