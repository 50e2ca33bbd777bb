"""Decoding one open video into numbered, upright frames."""

import functools
import heapq
import math
import time
from collections.abc import Iterator
from typing import NamedTuple, Self

import av
import numpy as np

from memot_jax.core.limits import check_image_size
from memot_jax.io import containers
from memot_jax.io.reader import LazyFrame

_POLL_SECONDS = 0.005  # between attempts to read from a camera that has no frame ready
_KEYFRAMES_TO_RECOVER = 2  # after damage; frames next to the first keyframe may still refer to lost ones
_MAX_DAMAGE_SECONDS = 60  # a longer jump in the timestamps is a break in the recording, not a run of lost frames


class Orientation(NamedTuple):
    """How a stored frame is turned and mirrored for display. The transposition comes first."""

    transpose: bool = False
    flip_x: bool = False
    flip_y: bool = False

    @classmethod
    def of(cls, frame: av.VideoFrame) -> Self:
        """Reads a frame's display matrix, which maps a stored (x, y) to (a x + c y, b x + d y)."""
        side_data = frame.side_data.get("DISPLAYMATRIX")
        if side_data is None:
            return cls()
        (a, b), (c, d) = np.frombuffer(side_data, np.int32).reshape(3, 3)[:2, :2].tolist()
        if abs(b) > abs(a):
            return cls(transpose=True, flip_x=c < 0, flip_y=b < 0)
        return cls(flip_x=a < 0, flip_y=d < 0)

    def to_rgb(self, frame: av.VideoFrame) -> np.ndarray:
        """Returns the frame as it is displayed, as uint8 [H, W, 3]."""
        image = frame.to_ndarray(format="rgb24")
        if self.transpose:
            image = image.swapaxes(0, 1)
        if self.flip_x:
            image = image[:, ::-1]
        if self.flip_y:
            image = image[::-1]
        return np.ascontiguousarray(image)


class Decoder:
    """Decodes an open video once. A frame that cannot be decoded keeps its number, and is marked as damaged.

    Args:
        video: the open video.
        name: what messages call it.

    Attributes:
        frame_count: the number of frames yielded so far.
        end_time: the time in seconds, on the container's clock, up to which packets have been decoded.
    """

    def __init__(self, video: containers.OpenVideo, name: object) -> None:
        self._video = video
        self._name = name
        self._has_timestamps = video.has_timestamps
        self._fps = video.fps
        self._pixel_aspect = float(video.stream.sample_aspect_ratio or 1)
        self._first_time: float | None = None
        self._last_frame: LazyFrame | None = None
        # Packets are not stored in display order, so a damaged one waits here, by timestamp, for its turn.
        self._damaged: list[float] = []
        self._keyframes_until_recovery = 0
        self.frame_count = 0
        self.end_time = 0.0

    def frames(self) -> Iterator[LazyFrame]:
        """Yields the frames up to the last that can be decoded. An error in reading is raised after them."""
        for packet in self._packets():
            for decoded in self._decode(packet):
                frame = self._lazy_frame(decoded)
                yield from self._damaged_frames_before(frame, math.inf if decoded.pts is None else decoded.pts)
                self._keyframes_until_recovery -= decoded.key_frame
                self._last_frame = frame
                yield self._numbered(frame)

    def trailing_damaged_frames(self) -> Iterator[LazyFrame]:
        """Yields the damaged frames that come after the last good one."""
        if self._last_frame:
            for _ in self._damaged:
                yield self._numbered(self._last_frame._replace(time=None, is_damaged=True))

    def _packets(self) -> Iterator[av.Packet | None]:
        container, stream = self._video
        last_arrival = time.monotonic()
        while True:
            try:
                for packet in container.demux(stream):
                    yield packet
                    last_arrival = time.monotonic()
                return
            except av.FFmpegError as error:
                no_frame_ready = isinstance(error, BlockingIOError)  # as a Mac's camera says, instead of waiting
                if no_frame_ready and time.monotonic() - last_arrival < containers.TIMEOUT_SECONDS:
                    time.sleep(_POLL_SECONDS)
                    continue
                yield None  # asks the decoder for the frames that it still holds
                raise

    def _decode(self, packet: av.Packet | None) -> list[av.VideoFrame]:
        timestamp = None
        if packet is not None:
            timestamp = packet.dts if packet.pts is None else packet.pts
            if packet.is_corrupt:
                self._keyframes_until_recovery = _KEYFRAMES_TO_RECOVER
        try:
            frames = self._video.stream.decode(packet)
        except av.FFmpegError:
            if packet is not None and packet.size:
                heapq.heappush(self._damaged, -math.inf if timestamp is None else timestamp)
                self._keyframes_until_recovery = _KEYFRAMES_TO_RECOVER
            return []
        if packet is not None and timestamp is not None:
            self.end_time = max(self.end_time, self._seconds(timestamp + (packet.duration or 0)))
        return frames

    def _lazy_frame(self, frame: av.VideoFrame) -> LazyFrame:
        check_image_size(self._name, frame.width, frame.height)
        orientation = Orientation.of(frame)
        return LazyFrame(
            number=0,
            time=None if frame.pts is None else self._seconds(frame.pts),
            size=(frame.height, frame.width) if orientation.transpose else (frame.width, frame.height),
            to_rgb=functools.partial(orientation.to_rgb, frame),
            pixel_aspect=1 / self._pixel_aspect if orientation.transpose else self._pixel_aspect,
        )

    def _damaged_frames_before(self, frame: LazyFrame, timestamp: float) -> Iterator[LazyFrame]:
        """Yields a stand-in for each frame that was lost between the last one and this, at evenly spaced times."""
        count = 0
        while self._damaged and self._damaged[0] < timestamp:
            heapq.heappop(self._damaged)
            count += 1
        neighbour = self._last_frame or frame
        period = 1 / self._fps if self._fps else 0.0
        if frame.time is not None and neighbour.time is not None and frame.time > neighbour.time:
            gap = frame.time - neighbour.time
            # A decoder drops the frames that refer to a lost one without an error, so only the gap shows them.
            if self._keyframes_until_recovery > 0 and period and gap < _MAX_DAMAGE_SECONDS:
                count = max(count, round(gap / period) - 1)
            period = gap / (count + 1)
        for frames_before in range(count, 0, -1):
            seconds = None if frame.time is None else frame.time - frames_before * period
            yield self._numbered(neighbour._replace(time=seconds, is_damaged=True))

    def _numbered(self, frame: LazyFrame) -> LazyFrame:
        """Gives a frame the next number, and a time that counts from the first frame."""
        self.frame_count += 1
        if frame.time is None or not self._has_timestamps:
            return frame._replace(number=self.frame_count, time=None)
        if self._first_time is None:
            self._first_time = frame.time
        return frame._replace(number=self.frame_count, time=frame.time - self._first_time)

    def _seconds(self, timestamp: int) -> float:
        return float(timestamp * (self._video.stream.time_base or 0))
