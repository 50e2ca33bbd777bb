"""The Orbax checkpoints of a training run, under checkpoints/<step>/."""

from pathlib import Path
from typing import Any

import jax
import orbax.checkpoint as ocp
import tensorstore

from data_pipelines.errors import InputError
from memot_jax.weights.trained import CONFIG_FILE

CHECKPOINTS = "checkpoints"


def latest_step(folder: Path) -> int | None:
    """The step of the newest whole checkpoint. Orbax gives one its number only when it is whole."""
    return max((int(path.name) for path in (folder / CHECKPOINTS).glob("*") if path.name.isdecimal()), default=None)


def restore(folder: Path, step: int, item: str, like: Any, sharding: jax.sharding.Sharding) -> Any:
    """One item of a checkpoint, with the shapes of `like`, on whatever devices `sharding` names."""
    path = (folder / CHECKPOINTS / str(step) / item).absolute()
    target = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding), like)
    try:
        _read_every_block(path)
        with ocp.StandardCheckpointer() as checkpointer:
            return checkpointer.restore(path, target)
    except Exception as error:  # Orbax raises several kinds, and plain Exception too
        cause = str(error).partition("\n")[0][:200]
        raise InputError(f"{path}: damaged, or not what {CONFIG_FILE} describes ({cause})") from error


def _read_every_block(path: Path) -> None:
    """Find a missing or cut-off file now: Orbax reads in parallel, and would print a traceback for each read."""
    store = tensorstore.KvStore.open({"driver": "ocdbt", "base": {"driver": "file", "path": f"{path}/"}}).result()
    for key in store.list().result():
        if not store.read(key).result().value:
            raise FileNotFoundError(f"no data for {key.decode()}")
