"""Turning a video's timestamps into the seconds between its frames."""

import math
from typing import NamedTuple

from memot_jax.core.errors import InputError

# Timestamps in milliseconds make frames seem 1,000 frame periods apart, or 200 if the true rate is five times `fps`.
_SUSPECT_PERIODS = 200
# A long interval may be a pause, so it takes two in a row, equal within this fraction, to refuse the timestamps.
_REGULARITY = 0.25
# Unix time in seconds is in this range from 2001 to 5138. In milliseconds, it has been above it since 1973.
_MIN_UNIX_SECONDS = 1e9
_MAX_UNIX_SECONDS = 1e11


class Clock(NamedTuple):
    """The time of a video's last frame. Times are Python floats, which resolve Unix time.

    Attributes:
        time: in seconds, or None until there has been a timestamp.
        is_in_seconds: whether the timestamps are known to be seconds, so that their unit need not be checked.
        suspect_interval: until that is known, the last interval, which was long enough to be in milliseconds.
    """

    time: float | None = None
    is_in_seconds: bool = False
    suspect_interval: float = 0.0

    def advance(self, timestamp: float | None, fps: float) -> tuple[Clock, float]:
        """Returns the clock at the next frame, and the seconds since the last one.

        Args:
            timestamp: the next frame's time, or None for one frame period after the last.
            fps: the frame rate.

        Raises:
            InputError: if the timestamp is not finite, goes back, or seems to be in a smaller unit than seconds.
        """
        period = 1 / fps
        if timestamp is None:
            return (self if self.time is None else self._replace(time=self.time + period)), period
        time = float(timestamp)
        if not math.isfinite(time):
            raise InputError(f"a timestamp is a number of seconds, not {time}")
        if time > _MAX_UNIX_SECONDS:
            raise InputError(f"timestamp {time:.0f} looks like milliseconds, or a smaller unit; give seconds")
        if self.time is None:
            return Clock(time, is_in_seconds=self.is_in_seconds or time > _MIN_UNIX_SECONDS), period
        if time < self.time:
            raise InputError(f"timestamp {time} is before the last, {self.time}; for a new video, call reset()")

        elapsed = time - self.time
        if not elapsed:
            return self, elapsed
        if self.is_in_seconds or elapsed < _SUSPECT_PERIODS * period:
            return Clock(time, is_in_seconds=True), elapsed
        if math.isclose(elapsed, self.suspect_interval, rel_tol=_REGULARITY):
            raise InputError(
                f"timestamps that are {elapsed:g} apart at {fps:g} fps look like milliseconds; give seconds or, "
                f"if this is a time-lapse, its rate as Tracker(fps={1 / elapsed:.2g})"
            )
        return Clock(time, suspect_interval=elapsed), elapsed
