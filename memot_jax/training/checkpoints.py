"""Saving a run's state, and restoring it."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import orbax.checkpoint as ocp

from memot_jax.core.errors import InputError
from memot_jax.core.terminal import console
from memot_jax.training import hosts
from memot_jax.training.step import TrainState
from memot_jax.weights import storage, workdir


def save(folder: Path, step: int, items: Mapping[str, Any], keep: int) -> None:
    """Write a checkpoint, and only when it is whole delete all but the last `keep`. Every host must call it."""
    root = folder / workdir.CHECKPOINTS
    arguments = ocp.args.Composite(**{name: ocp.args.StandardSave(tree) for name, tree in items.items()})
    with storage.writing(root / str(step), items), ocp.Checkpointer(ocp.CompositeCheckpointHandler()) as checkpointer:
        checkpointer.save((root / str(step)).absolute(), args=arguments, force=True)
    if hosts.is_first():
        kept = [str(number) for number in workdir.steps(folder) if number <= step][-keep:]
        for path in root.iterdir():
            if path.name not in kept and (path.name.isdecimal() or ocp.utils.TMP_DIR_SUFFIX in path.name):
                shutil.rmtree(path)


def restore(folder: Path, like: TrainState, sharding: jax.sharding.Sharding) -> tuple[int, TrainState]:
    """The last step that was saved whole, and its state. A synced folder, such as Drive, can lose the newest files."""

    def at(step: int) -> tuple[int, TrainState]:
        items = {name: storage.restore(workdir.item(folder, step, name), x, sharding) for name, x in vars(like).items()}
        return step, TrainState(**items)

    *earlier, last = workdir.steps(folder)
    try:
        return at(last)
    except InputError as error:
        if not earlier:
            raise
        console.print(f"{error}. Trying the checkpoint before it.")
        return at(earlier[-1])
