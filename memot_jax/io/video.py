"""Reading video files and streams, through PyAV."""

import errno
import math
from collections.abc import Generator, Iterator
from pathlib import Path

import av
import numpy as np

from memot_jax.core.errors import InputError
from memot_jax.core.limits import check_image_size
from memot_jax.io.streams import Stream, keep_up

_PATIENCE = 10  # seconds for which a stream may be silent
_SLACK = 2.5  # frames by which a whole video may fall short of its stated length


class Video:
    """A video's first picture stream. A file can be read any number of times."""

    def __init__(self, origin: Path | Stream) -> None:
        self.origin, container = origin, _open(origin)
        stream = container.streams.video[0]
        rate = stream.average_rate or stream.guessed_rate
        self.fps, self.length = float(rate) if rate else None, stream.frames or None
        self.real_time = isinstance(origin, Stream) and origin.real_time
        self.endless = self.real_time or (isinstance(origin, Stream) and not container.duration)
        self._opened = [container] if isinstance(origin, Stream) else []  # a server may take only one call
        if not self._opened:
            container.close()

    def frames(self, every: bool = False) -> Iterator[tuple[int, float | None, av.VideoFrame]]:
        """Each frame's number, its seconds from the first, and what `upright` takes.

        A real-time stream skips those that its reader is too slow for, unless `every` one is wanted.
        """
        return keep_up(self._decoded()) if self.real_time and not every else self._decoded()

    def _decoded(self) -> Generator[tuple[int, float | None, av.VideoFrame]]:
        count, origin, end = 0, None, 0.0
        with self._opened.pop() if self._opened else _open(self.origin) as container:
            stream = container.streams.video[0]
            try:
                for packet in self._packets(container):
                    if packet is not None and (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                        end = max(end, float((stamp + (packet.duration or 0)) * (packet.time_base or 0)))
                    for frame in self._frames_in(stream, packet):
                        count, origin = count + 1, origin if count else frame.time
                        check_image_size(self.origin, frame.width, frame.height)
                        yield count, None if frame.time is None or origin is None else frame.time - origin, frame
            except av.FFmpegError as error:
                what = "broke off" if isinstance(self.origin, Stream) else "damaged"
                raise InputError(f"{self.origin}: {what} after frame {count} ({_cause(error)})") from None
            stated = _stated_end(container, stream)
        if not count:
            raise InputError(f"{self.origin}: the video has no frames")
        if stated and count != self.length and stated - end > _SLACK * max(end / count, 1 / (self.fps or math.inf)):
            raise InputError(f"{self.origin}: cut short after frame {count}, at {end:.1f} of its {stated:.1f} seconds")

    def _packets(self, container: av.container.InputContainer) -> Iterator[av.Packet | None]:
        try:
            yield from container.demux(video=0)
        except av.FFmpegError as error:
            yield None  # which asks the decoder for the frames that it still holds
            if self.real_time or not self.endless or error.errno != errno.EIO:  # else the server hung up, as it must
                raise

    def _frames_in(self, stream: av.VideoStream, packet: av.Packet | None) -> list[av.VideoFrame]:
        try:
            frames = stream.decode(packet)
            for frame in frames:
                frame.time_base = stream.time_base
            return frames
        except av.InvalidDataError:
            if not self.endless:  # a stream that is joined midway, or loses a packet, mends itself
                raise
            return []


def upright(frame: av.VideoFrame) -> np.ndarray:
    """Its RGB picture, turned as its tag says."""
    return np.ascontiguousarray(np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90)))


def _cause(error: av.FFmpegError) -> str:
    return f"nothing came for {_PATIENCE} seconds" if isinstance(error, av.ExitError) else str(error.strerror)


def _stated_end(container: av.container.InputContainer, stream: av.VideoStream) -> float | None:
    """When the header says that the pictures end, in seconds. Other formats only estimate it from what is there."""
    kinds = container.format.name.split(",")
    if "mp4" in kinds and stream.duration and stream.time_base:
        return float(((stream.start_time or 0) + stream.duration) * stream.time_base)
    if "avi" in kinds and stream.time_base:
        return float(stream.frames * stream.time_base)
    if "matroska" in kinds and (tag := stream.metadata.get("DURATION")):
        return float(np.polyval([float(part) for part in tag.split(":")], 60))
    if "matroska" in kinds and container.duration and len(container.streams) == 1:
        return container.duration / av.time_base
    return None


def _open(origin: Path | Stream) -> av.container.InputContainer:
    try:
        if isinstance(origin, Stream):
            options = {"rtsp_flags": "prefer_tcp"} | ({"framerate": "30"} if origin.format == "avfoundation" else {})
            container = av.open(origin.address, format=origin.format, options=options, timeout=_PATIENCE)
        else:
            container = av.open(origin)
    except av.FFmpegError as error:
        # Not from the error, which would show a stream's password.
        raise InputError(f"{origin}: not a readable video ({_cause(error)})") from None
    try:
        # FFmpeg would play a text file as scrolling "ANSI art".
        if not container.streams.video or container.format.name == "tty":
            raise InputError(f"{origin}: not a video")
        check_image_size(origin, container.streams.video[0].cctx.width, container.streams.video[0].cctx.height)
    except InputError:
        container.close()
        raise
    return container
