"""How the commands report errors and warnings: one line each, on standard error."""

import contextlib
import signal
import sys
import warnings
from collections.abc import Iterator
from typing import Any

from memot_jax.core.errors import InputWarning


class Failures:
    """Reports each source that fails as it happens, so that a command can go on with the others."""

    def __init__(self, command: str) -> None:
        self._command = command
        self._count = 0

    def report(self, error: Exception) -> None:
        """Prints the error, and counts it."""
        print_error(self._command, error)
        self._count += 1

    def exit_status(self, succeeded: int) -> int:
        """Returns 1 if any source failed. Among several, it also prints how many did."""
        total = self._count + succeeded
        if self._count and total > 1:
            print(f"memot {self._command}: {self._count} of {total} sources failed", file=sys.stderr)
        return 1 if self._count else 0


def print_error(command: str, error: Exception) -> None:
    """Prints an error's first line. grain adds lines of its own to an error that passes through it."""
    print(f"memot {command}:", str(error).partition("\n")[0], file=sys.stderr)


@contextlib.contextmanager
def terminal_behaviour(command: str) -> Iterator[None]:
    """Within the block, each distinct `InputWarning` is printed once as a line, and SIGTERM acts as Ctrl-C."""
    printed: set[str] = set()
    show_other_warning = warnings.showwarning

    def show_warning(message: Warning | str, category: type[Warning], *location: Any) -> None:
        if not issubclass(category, InputWarning):
            show_other_warning(message, category, *location)
        elif str(message) not in printed:
            printed.add(str(message))
            print(f"memot {command}: {message}", file=sys.stderr)

    previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with warnings.catch_warnings(action="always", category=InputWarning):
            warnings.filterwarnings("ignore", "Image size .* exceeds limit")  # Pillow's; our own limit is lower
            warnings.showwarning = show_warning  # type: ignore[assignment]
            yield
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
