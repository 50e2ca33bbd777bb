"""The layout of a workdir's checkpoints, which is checkpoints/<step>/<item>/.

This module does not import Orbax, which is slow to import and is not needed to load a shipped model.
"""

from pathlib import Path

from memot_jax.core.buckets import AnyPath

CHECKPOINTS = "checkpoints"
BEST = "best"  # a subfolder with the same layout as the workdir, for the parameters with the best validation HOTA
_COMMIT_FILE = "commit_success.txt"


def steps(folder: AnyPath) -> list[int]:
    """Returns the steps of the complete checkpoints, in increasing order.

    Orbax writes a local checkpoint under a temporary name, and renames it to its step once it is complete. In a
    bucket, it writes under the step from the start, and adds a commit file at the end.
    """
    numbered = [path for path in (folder / CHECKPOINTS).glob("*") if path.name.isdecimal()]
    return sorted(int(path.name) for path in numbered if isinstance(path, Path) or (path / _COMMIT_FILE).exists())


def latest_step(folder: AnyPath) -> int | None:
    """Returns the step of the latest complete checkpoint, or None if there is none."""
    return max(steps(folder), default=None)


def item(folder: AnyPath, step: int, name: str) -> AnyPath:
    """Returns the folder of a checkpoint's item, which is "params" or "optimizer"."""
    return folder / CHECKPOINTS / str(step) / name
