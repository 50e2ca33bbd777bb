"""Reading a video that has an end: a file, or a download."""

import math
from collections.abc import Iterator
from pathlib import Path

import av

from memot_jax.core.errors import InputError, warn_input
from memot_jax.io.containers import OpenVideo, describe_error, open_video
from memot_jax.io.decoding import Decoder
from memot_jax.io.live import LiveVideo
from memot_jax.io.reader import LazyFrame, VideoReader
from memot_jax.io.streams import Stream

_LENGTH_TOLERANCE = 2.5  # frames by which a whole video may fall short of its stated length


def open_reader(origin: Path | Stream) -> VideoReader:
    """Returns the reader for a video file or a stream, or raises `InputError` if it cannot be opened."""
    video = open_video(origin)
    if isinstance(origin, Stream) and (origin.is_real_time or not video.has_known_end):
        return LiveVideo(origin, video)
    return RecordedVideo(origin, video)


class RecordedVideo:
    """A `VideoReader` that skips damaged frames, and refuses a video that is cut short. It can be read many times."""

    is_live = False
    is_real_time = False

    def __init__(self, origin: Path | Stream, video: OpenVideo) -> None:
        self._origin = origin
        self.fps = video.fps
        self.length = video.stream.frames or None
        # A file is closed until it is read, as a folder may hold thousands. A server may allow only one request.
        self._open_video = video if isinstance(origin, Stream) else None
        if not self._open_video:
            video.container.close()

    def frames(self, may_skip: bool = True) -> Iterator[LazyFrame]:
        """Yields every frame, and at the end warns of any that were damaged."""
        damaged = []
        for frame in self._decode():
            if frame.is_damaged:
                damaged.append(frame.number)
            yield frame
        if damaged:
            warn_input(f"{self._origin}: {len(damaged)} frame(s) could not be decoded; the first is frame {damaged[0]}")

    def interrupt(self) -> None:
        """Does nothing, because no read waits for long."""

    def _decode(self) -> Iterator[LazyFrame]:
        video = self._open_video or open_video(self._origin)
        self._open_video = None
        decoder = Decoder(video, self._origin)
        with video.container:
            try:
                yield from decoder.frames()
            except av.FFmpegError as error:
                what = "broke off" if isinstance(self._origin, Stream) else "damaged"
                cause = describe_error(error)
                raise InputError(f"{self._origin}: {what} after frame {decoder.frame_count} ({cause})") from None
            self._check_complete(decoder, video.stated_end)
            yield from decoder.trailing_damaged_frames()

    def _check_complete(self, decoder: Decoder, stated_end: float | None) -> None:
        count = decoder.frame_count
        if not count:
            raise InputError(f"{self._origin}: the video has no frames")
        if not stated_end or count == self.length:
            return
        frame_period = max(decoder.end_time / count, 1 / (self.fps or math.inf))
        if stated_end - decoder.end_time > _LENGTH_TOLERANCE * frame_period:
            where = f"after frame {count}, at {decoder.end_time:.1f} of its {stated_end:.1f} seconds"
            raise InputError(f"{self._origin}: cut short {where}")
