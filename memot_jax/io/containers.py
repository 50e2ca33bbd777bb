"""Opening a video with PyAV, and reading what its headers state."""

from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition

from memot_jax.core.errors import InputError
from memot_jax.core.limits import check_image_size
from memot_jax.io.streams import Stream

TIMEOUT_SECONDS = 10  # for which a stream may send nothing
# Images end to end have no frame rate, although FFmpeg reports 25 for them. So have the formats named "*_pipe".
_IMAGE_FORMATS = {"image2", "mjpeg", "mpjpeg"}
_PLAYLIST_FORMATS = {"hls", "dash"}
_THUMBNAILS = Disposition.attached_pic | Disposition.timed_thumbnails


class OpenVideo(NamedTuple):
    """An open container, and the stream in it that is the video. The caller closes the container."""

    container: InputContainer
    stream: av.VideoStream

    @property
    def has_timestamps(self) -> bool:
        """Whether the frames' times are stored, rather than made up by FFmpeg."""
        is_bare_stream = self.container.format.flags & av.format.Flags.no_timestamps.value
        return not (is_bare_stream or self._is_images)

    @property
    def fps(self) -> float | None:
        """The frame rate that the container states or, for a bare stream such as .h264, the codec's header."""
        if self._is_images:
            return None
        stream = self.stream
        rate = stream.average_rate or stream.guessed_rate if self.has_timestamps else stream.codec_context.framerate
        return float(rate) if rate else None

    @property
    def has_known_end(self) -> bool:
        """Whether it states a duration, or a size in bytes as a download does."""
        has_size = (self.container.size or 0) > 0 and self.container.format.name not in _PLAYLIST_FORMATS
        return bool(self.container.duration) or has_size

    @property
    def stated_end(self) -> float | None:
        """The time in seconds at which the header says that the video ends. Other formats only estimate it."""
        container, stream = self
        formats = container.format.name.split(",")
        if "mp4" in formats and stream.duration and stream.time_base:
            return float(((stream.start_time or 0) + stream.duration) * stream.time_base)
        if "avi" in formats and stream.time_base:
            return float(stream.frames * stream.time_base)
        if "matroska" in formats and (clock_time := stream.metadata.get("DURATION")):
            return float(np.polyval([float(part) for part in clock_time.split(":")], 60))  # from HH:MM:SS
        if "matroska" in formats and container.duration and len(container.streams) == 1:
            return container.duration / av.time_base
        return None

    @property
    def _is_images(self) -> bool:
        name = self.container.format.name
        return name in _IMAGE_FORMATS or name.endswith("_pipe")


def open_video(origin: Path | Stream) -> OpenVideo:
    """Opens a file or a stream, and finds the video in it. Cover art and thumbnails are passed over."""
    try:
        container = _open_stream(origin) if isinstance(origin, Stream) else av.open(origin)
    except av.FFmpegError as error:
        # The error is not chained, because it holds a stream's whole address, password included.
        raise InputError(f"{origin}: not a readable video ({describe_error(error)})") from None
    try:
        streams = [stream for stream in container.streams.video if not stream.disposition & _THUMBNAILS]
        if not streams or container.format.name == "tty":  # FFmpeg would play a text file as "ANSI art"
            raise InputError(f"{origin}: not a video")
        codec = streams[0].codec_context
        if codec is None:
            raise InputError(f"{origin}: not a readable video (there is no decoder for its codec)")
        check_image_size(origin, codec.width, codec.height)
    except InputError:
        container.close()
        raise
    return OpenVideo(container, streams[0])


def is_timeout(error: av.FFmpegError) -> bool:
    """Returns whether the error means that a stream sent nothing for too long."""
    return isinstance(error, av.ExitError | TimeoutError | BlockingIOError)


def describe_error(error: av.FFmpegError) -> str:
    """Returns the cause of an FFmpeg error in words, without the address."""
    return f"nothing came for {TIMEOUT_SECONDS} seconds" if is_timeout(error) else str(error.strerror)


def _open_stream(stream: Stream) -> InputContainer:
    options = {}
    if stream.address.startswith("rtsp"):
        options["rtsp_flags"] = "prefer_tcp"  # UDP loses packets, and firewalls block it
    if stream.format == "avfoundation":
        options["framerate"] = "30"  # its default, 29.97, is one that Macs' cameras refuse
    return av.open(stream.address, format=stream.format, options=options, timeout=TIMEOUT_SECONDS)
