"""Saving a run, and picking it up again."""

import json
from pathlib import Path
from typing import Self

import jax
import orbax.checkpoint as ocp

from data_pipelines.errors import InputError
from memot_jax.training.experiment import Experiment, flatten
from memot_jax.training.step import TrainState
from memot_jax.weights import workdir
from memot_jax.weights.trained import CONFIG_FILE, read_config

# Settings that can change between sittings of one run: none of them alters an update.
_FREE = {
    "train.steps",
    "train.log_every",
    "train.save_every",
    "train.validate_every",
    "data.threads",
    "data.workers",
    "data.cache",
}
_KEPT = 2


def resume_step(folder: Path, experiment: Experiment) -> int:
    """The step that a run in `folder` goes on from. A folder that holds anything else is refused."""
    step = workdir.latest_step(folder)
    if step is None and not (folder / CONFIG_FILE).exists():
        return 0
    saved = dict(flatten(read_config(folder)))
    if step is None:
        return 0
    wanted = dict(flatten(json.loads(json.dumps(experiment.to_dict()))))
    changed = [
        f"{name} was {saved[name]!r}"
        for name in sorted(saved.keys() & wanted.keys() - _FREE)
        if saved[name] != wanted[name] and not name.startswith("data.validation_")
    ]
    if changed:
        raise InputError(f"{folder} holds a run with another config ({'; '.join(changed)}); give another --workdir")
    return step


def restore(folder: Path, step: int, like: TrainState, sharding: jax.sharding.Sharding) -> TrainState:
    """The state saved at a step."""
    params = workdir.restore(folder, step, "params", like.params, sharding)
    return TrainState(params, workdir.restore(folder, step, "optimizer", like.optimizer, sharding))


class Saver:
    """Writes checkpoints in the background and keeps the last two. Leaving the block waits for them."""

    def __init__(self, folder: Path) -> None:
        options = ocp.CheckpointManagerOptions(max_to_keep=_KEPT, cleanup_tmp_directories=True)
        self._manager = ocp.CheckpointManager((folder / workdir.CHECKPOINTS).absolute(), options=options)

    def save(self, step: int, state: TrainState) -> None:
        """The parameters and the optimiser are separate items, so that tracking reads only the first."""
        items = {"params": state.params, "optimizer": state.optimizer}
        self._manager.save(step, args=ocp.args.Composite(**{k: ocp.args.StandardSave(v) for k, v in items.items()}))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._manager.close()
