"""Where a training run keeps its checkpoints: under checkpoints/<step>/, a folder for each item."""

from pathlib import Path

CHECKPOINTS = "checkpoints"
BEST = "best"  # laid out as a run is, with the parameters that validated best


def steps(folder: Path) -> list[int]:
    """Those of the whole checkpoints, rising. Orbax gives one its number only when it is whole."""
    return sorted(int(path.name) for path in (folder / CHECKPOINTS).glob("*") if path.name.isdecimal())


def latest_step(folder: Path) -> int | None:
    """None if there is no checkpoint."""
    return max(steps(folder), default=None)


def item(folder: Path, step: int, name: str) -> Path:
    """The folder of a checkpoint's "params" or "optimizer"."""
    return folder / CHECKPOINTS / str(step) / name
