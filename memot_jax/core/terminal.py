"""Messages and progress bars. They go to standard error, which leaves standard output to results."""

from rich import progress
from rich.console import Console

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def progress_bar() -> progress.Progress:
    """Returns a progress bar that disappears when it is done. It prints nothing unless there is a terminal."""
    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        refresh_per_second=2,
        speed_estimate_period=120,
        disable=not console.is_terminal,
    )
