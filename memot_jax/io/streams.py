"""Cameras and network streams: their addresses, and keeping up with them."""

import collections
import dataclasses
import re
import sys
import threading
from collections.abc import Generator
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import urlsplit

_REAL_TIME = {"rtsp", "rtsps", "rtmp", "rtmps", "rtp", "udp", "srt"}
_BACKLOG = 8  # frames


@dataclasses.dataclass(frozen=True)
class Stream:
    """Video that is not a file."""

    address: str = dataclasses.field(repr=False)  # as FFmpeg takes it
    shown: str  # without a password or a query
    name: str  # for its results
    real_time: bool  # whether it goes on without waiting for its reader
    format: str | None = None

    def __str__(self) -> str:
        return self.shown

    @classmethod
    def at(cls, source: str | Path) -> "Stream | None":
        """A camera's number or device, or a URL. None for anything else."""
        text = str(source)
        camera = re.fullmatch(r"(?:/dev/video)?(\d\d?)", text)
        if camera and not (text.isdecimal() and Path(text).exists()):
            address, format = (
                (camera[1], "avfoundation") if sys.platform == "darwin" else (f"/dev/video{camera[1]}", "v4l2")
            )
            return cls(address, f"camera {camera[1]}", f"camera{camera[1]}", True, format)
        if not re.match(r"[a-zA-Z][a-zA-Z0-9+]+://", text):
            return None
        # A password may hold any character, so all up to the last @ goes.
        url = urlsplit(re.sub(r"://.*@", "://", text))
        name = re.sub(r"[^\w-]", "_", PurePosixPath(url.path).stem)[:100] or "stream"
        return cls(text, f"{url.scheme}://{url.netloc}{url.path}", name, url.scheme in _REAL_TIME)


def keep_up[T](items: Generator[T]) -> Generator[T]:
    """Draw items on another thread as they come. A reader that falls behind misses the oldest."""
    backlog: collections.deque[T] = collections.deque(maxlen=_BACKLOG)
    ending: list[Any] = []  # an error, or None
    changed, stop = threading.Condition(), threading.Event()

    def draw() -> None:
        outcome = None
        try:
            for item in items:
                with changed:
                    backlog.append(item)
                    changed.notify()
                if stop.is_set():
                    items.close()
        except Exception as error:
            outcome = error
        with changed:
            ending.append(outcome)
            changed.notify()

    threading.Thread(target=draw, daemon=True).start()
    try:
        while True:
            with changed:
                changed.wait_for(lambda: backlog or ending)
                if not backlog:
                    break
                item = backlog.popleft()
            yield item
    finally:
        stop.set()
    if ending[0]:
        raise ending[0]
