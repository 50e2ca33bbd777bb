"""Doing work on another thread, but only while the trackers leave the CPU idle, as they do with a live camera."""

import threading
import weakref
from collections.abc import Callable, Iterable

_WINDOW_SECONDS = 1.0
_MAX_BUSY_FRACTION = 0.5


class IdleWorker:
    """Runs jobs one at a time. A job starts only after a second in which tracking took less than half of the time.

    So a program that tracks as fast as it can is never slowed down, and one that ends waits for one job at most.

    Attributes:
        busy_seconds: the time spent on tracking so far. The caller adds to it.
    """

    def __init__(self) -> None:
        self.busy_seconds = 0.0
        self._thread: threading.Thread | None = None

    def offer(self, jobs: Iterable[Callable[[], None]], owner: object) -> bool:
        """Takes these jobs unless it has others, and returns whether it did. They are dropped once `owner` is gone."""
        if self._thread and self._thread.is_alive():
            return False
        self._thread = threading.Thread(target=self._run, args=(list(jobs), weakref.ref(owner)), name="memot-compile")
        self._thread.start()
        return True

    def _run(self, jobs: list[Callable[[], None]], owner: weakref.ref[object]) -> None:
        main_thread = threading.main_thread()
        while jobs:
            busy_before = self.busy_seconds
            main_thread.join(_WINDOW_SECONDS)
            if not main_thread.is_alive() or owner() is None:
                return
            if self.busy_seconds - busy_before < _MAX_BUSY_FRACTION * _WINDOW_SECONDS:
                jobs.pop(0)()
