"""Saving and restoring a training run's checkpoints."""

from collections.abc import Mapping
from typing import Any

import jax
import orbax.checkpoint as ocp

from memot_jax.core.buckets import AnyPath, absolute
from memot_jax.core.errors import InputError
from memot_jax.core.terminal import console
from memot_jax.training.step import TrainState
from memot_jax.weights import storage, workdir


def save(folder: AnyPath, step: int, items: Mapping[str, Any], keep: int) -> None:
    """Writes a checkpoint, and deletes old ones once it is complete. Every host must call this.

    Args:
        folder: the workdir, or its best/ folder.
        step: the number of completed steps.
        items: pytrees by name. Each gets a folder in the checkpoint.
        keep: the number of checkpoints to keep, including this one.
    """
    root = absolute(folder / workdir.CHECKPOINTS)
    options = ocp.CheckpointManagerOptions(
        max_to_keep=keep, cleanup_tmp_directories=True, enable_async_checkpointing=False
    )
    arguments = ocp.args.Composite(**{name: ocp.args.StandardSave(tree) for name, tree in items.items()})
    with storage.guard_save(root / str(step), items), ocp.CheckpointManager(root, options=options) as manager:
        # A run that went back to an earlier checkpoint finds the damaged one in its way.
        for saved_step in manager.all_steps():
            if saved_step >= step:
                manager.delete(saved_step)
        manager.save(step, args=arguments, force=True)


def restore(folder: AnyPath, shapes: TrainState, sharding: jax.sharding.Sharding) -> tuple[int, TrainState]:
    """Restores the latest checkpoint, or the one before it if the latest is damaged.

    The fallback is for synced folders such as Google Drive, which can lose their newest files.

    Args:
        folder: the workdir. It must hold a checkpoint.
        shapes: the shape and type of each array in the state.
        sharding: where to put the arrays.

    Returns:
        The checkpoint's step, and its state.
    """

    def restore_step(step: int) -> tuple[int, TrainState]:
        params = storage.restore(workdir.item(folder, step, "params"), shapes.params, sharding)
        optimizer = storage.restore(workdir.item(folder, step, "optimizer"), shapes.optimizer, sharding)
        return step, TrainState(params, optimizer)

    *earlier_steps, latest_step = workdir.steps(folder)
    try:
        return restore_step(latest_step)
    except InputError as error:
        if not earlier_steps:
            raise
        console.print(f"{error}. Trying the checkpoint before it.")
        return restore_step(earlier_steps[-1])
