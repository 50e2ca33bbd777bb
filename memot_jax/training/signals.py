"""Deferring Ctrl-C and SIGTERM, so that the training loop can save a checkpoint before it stops."""

import contextlib
import signal
import threading
from types import FrameType

from memot_jax.core.terminal import console


class StopRequest(contextlib.ExitStack):
    """A context manager that records Ctrl-C and SIGTERM. A second Ctrl-C raises `KeyboardInterrupt` as usual.

    Python handles signals only in the main thread, so in any other thread this does nothing.

    Attributes:
        signal_number: the signal that was received, or 0 if there has been none.
    """

    def __init__(self) -> None:
        super().__init__()
        self.signal_number = 0
        if threading.current_thread() is threading.main_thread():
            for signal_number in signal.SIGINT, signal.SIGTERM:
                previous_handler = signal.signal(signal_number, self._handle)
                self.callback(signal.signal, signal_number, previous_handler)

    def _handle(self, signal_number: int, _frame: FrameType | None) -> None:
        if self.signal_number and signal_number == signal.SIGINT:
            raise KeyboardInterrupt
        self.signal_number = signal_number
        # Printing fails if the signal interrupted another print, or also killed the reader of the output.
        with contextlib.suppress(RuntimeError, OSError):
            console.print("Saving after this step, then stopping. Ctrl-C stops at once.")
