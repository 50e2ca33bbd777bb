"""Reading a camera or a live stream: keeping up with it, timing its frames, and reconnecting when it stalls."""

import collections
import errno
import threading
import time
from collections.abc import Generator, Iterator

import av

from memot_jax.core.errors import InputError, warn_input
from memot_jax.io.containers import OpenVideo, describe_error, open_video
from memot_jax.io.decoding import Decoder
from memot_jax.io.reader import LazyFrame
from memot_jax.io.streams import Stream

_BACKLOG = 8  # frames that may wait for a slow reader
_FIRST_RETRY_SECONDS = 0.5  # the wait doubles with each failed attempt
_MAX_RETRY_SECONDS = 8.0
_GIVE_UP_SECONDS = 300.0  # long enough for a camera to reboot


class LiveVideo:
    """A `VideoReader` whose frame numbers and times carry on across lost connections."""

    is_live = True
    length: int | None = None

    def __init__(self, stream: Stream, video: OpenVideo) -> None:
        self._stream = stream
        self._first_connection: OpenVideo | None = video
        self._interrupted = threading.Event()
        self.fps = video.fps
        # A stream that is timed by the clock must be read as it comes, or the times would be the reader's.
        self.is_real_time = stream.is_real_time or not (video.has_timestamps or video.fps)
        # A camera never means to stop. A web server that sends a video of no stated length ends it by hanging up.
        is_camera = stream.is_real_time or video.container.format.name == "mpjpeg"
        self._ends_by_hanging_up = not is_camera or bool(video.container.duration)

    def frames(self, may_skip: bool = True) -> Iterator[LazyFrame]:
        """Yields frames until the stream ends. With `may_skip`, a real-time stream drops the oldest waiting ones."""
        self._interrupted.clear()
        frames = self._frames_across_connections()
        return keep_up(frames) if self.is_real_time and may_skip else frames

    def interrupt(self) -> None:
        """Stops any attempt to reconnect."""
        self._interrupted.set()

    def _frames_across_connections(self) -> Generator[LazyFrame]:
        video: OpenVideo | None = self._first_connection or open_video(self._stream)
        self._first_connection = None
        timeline = _Timeline(self.fps)
        retries = self._retries()
        while video:
            cause = None
            try:
                with video.container:
                    for frame in Decoder(video, self._stream).frames():
                        if frame.number == 1:
                            retries = self._retries()
                        yield timeline.append(frame)
            except av.FFmpegError as error:
                cause = None if error.errno == errno.EIO else describe_error(error)  # EIO is a server hanging up
            if cause is None and self._ends_by_hanging_up:
                break
            lost = (
                f"{self._stream}: broke off after frame {timeline.frame_count} ({cause or 'the connection was closed'})"
            )
            video = self._reconnect(lost, retries)
        if not timeline.frame_count and not self._interrupted.is_set():
            raise InputError(f"{self._stream}: the video has no frames")

    def _reconnect(self, lost: str, retries: Iterator[None]) -> OpenVideo | None:
        """Returns a new connection, or None if interrupted. `lost` says what happened to the last one."""
        if not self._interrupted.is_set():
            warn_input(f"{lost}; reconnecting")
        for _ in retries:
            try:
                return open_video(self._stream)
            except InputError:
                continue
        if self._interrupted.is_set():
            return None
        raise InputError(f"{lost}, and did not come back in {_GIVE_UP_SECONDS:g} seconds")

    def _retries(self) -> Iterator[None]:
        """Waits before each attempt to reconnect, with exponential back-off, until it is time to give up."""
        deadline = time.monotonic() + _GIVE_UP_SECONDS
        delay = _FIRST_RETRY_SECONDS
        while time.monotonic() < deadline and not self._interrupted.wait(delay):
            yield
            delay = min(2 * delay, _MAX_RETRY_SECONDS)


class _Timeline:
    """Numbers and times the frames of successive connections as one video. The clock times the gaps between them."""

    def __init__(self, fps: float | None) -> None:
        self._fps = fps
        self._time = 0.0  # of the last frame
        self._connection_start = 0.0  # the time of this connection's first frame
        self._last_arrival: float | None = None
        self.frame_count = 0

    def append(self, frame: LazyFrame) -> LazyFrame:
        """Takes a frame that is numbered and timed within its connection, and returns it placed in the whole."""
        arrival = time.monotonic()
        time_by_clock = 0.0 if self._last_arrival is None else self._time + arrival - self._last_arrival
        self._last_arrival = arrival
        if frame.number == 1:
            self._connection_start = time_by_clock
        if frame.time is not None:
            self._time = self._connection_start + frame.time
        elif self._fps:
            self._time = self._connection_start + (frame.number - 1) / self._fps
        else:
            self._time = time_by_clock
        self.frame_count += 1
        return frame._replace(number=self.frame_count, time=self._time)


def keep_up[Item](items: Generator[Item]) -> Generator[Item]:
    """Reads `items` on another thread as fast as they come. A caller that falls behind misses the oldest."""
    backlog: collections.deque[Item] = collections.deque(maxlen=_BACKLOG)
    changed = threading.Condition()
    caller_left = threading.Event()
    finished = False
    failure: Exception | None = None

    def read() -> None:
        nonlocal finished, failure
        try:
            for item in items:
                with changed:
                    backlog.append(item)
                    changed.notify()
                if caller_left.is_set():
                    items.close()
        except Exception as error:
            failure = error
        with changed:
            finished = True
            changed.notify()

    threading.Thread(target=read, daemon=True).start()
    try:
        while True:
            with changed:
                changed.wait_for(lambda: backlog or finished)
                if not backlog:
                    break
                item = backlog.popleft()
            yield item
    finally:
        caller_left.set()
    if failure:
        raise failure
