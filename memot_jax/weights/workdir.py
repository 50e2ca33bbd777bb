"""The layout of a workdir's checkpoints, which is checkpoints/<step>/<item>/.

This module does not import Orbax, which is slow to import and is not needed to load a shipped model.
"""

from pathlib import Path

CHECKPOINTS = "checkpoints"
BEST = "best"  # a subfolder with the same layout as the workdir, for the parameters with the best validation HOTA


def steps(folder: Path) -> list[int]:
    """Returns the steps of the complete checkpoints, in increasing order.

    Orbax writes a checkpoint under a temporary name, and renames it to its step once it is complete.
    """
    return sorted(int(path.name) for path in (folder / CHECKPOINTS).glob("*") if path.name.isdecimal())


def latest_step(folder: Path) -> int | None:
    """Returns the step of the latest complete checkpoint, or None if there is none."""
    return max(steps(folder), default=None)


def item(folder: Path, step: int, name: str) -> Path:
    """Returns the folder of a checkpoint's item, which is "params" or "optimizer"."""
    return folder / CHECKPOINTS / str(step) / name
