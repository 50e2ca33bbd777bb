"""Ctrl-C and SIGTERM as a request to stop, which the training loop grants when it has saved."""

import contextlib
import signal
import threading
from typing import Any

from memot_jax.core.terminal import console


class StopRequest(contextlib.ExitStack):
    """Within the block, `number` is the first signal that came, or 0. A second Ctrl-C interrupts as usual."""

    def __init__(self) -> None:
        super().__init__()
        self.number = 0
        if threading.current_thread() is threading.main_thread():
            for number in signal.SIGINT, signal.SIGTERM:
                self.callback(signal.signal, number, signal.signal(number, self._note))

    def _note(self, number: int, _: Any) -> None:
        if self.number and number == signal.SIGINT:
            raise KeyboardInterrupt
        self.number = number
        with contextlib.suppress(RuntimeError, OSError):  # it came in mid-print, or the pipe has gone with it
            console.print("Saving after this step, then stopping. Ctrl-C stops at once.")
