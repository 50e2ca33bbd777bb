"""Trees of arrays in Orbax's format, with its failures in words."""

import contextlib
import logging
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import orbax.checkpoint as ocp
import tensorstore

from memot_jax.core.errors import InputError
from memot_jax.weights.trained import CONFIG_FILE

_METADATA_BYTES = 2_000_000


def save(path: Path, tree: Any) -> None:
    """Write a tree from one host."""
    with writing(path, tree), ocp.Checkpointer(ocp.StandardCheckpointHandler()) as checkpointer:
        checkpointer.save(path.absolute(), jax.device_get(tree))


@contextlib.contextmanager
def writing(path: Path, tree: Any) -> Iterator[None]:
    """Around the saving of a tree at `path`. If that fails, what it wrote is deleted."""
    path.parent.mkdir(parents=True, exist_ok=True)
    disk, needed = shutil.disk_usage(path.parent), sum(x.nbytes for x in jax.tree.leaves(tree)) + _METADATA_BYTES
    failed = f"{path} could not be written, and what was saved before is whole"
    if disk.total and disk.free < needed:  # some mounts state no size
        raise InputError(f"{failed} (it needs {needed / 1e6:,.0f} MB, and the disk has {disk.free / 1e6:,.0f})")
    try:
        with _in_words(failed):
            yield
    except InputError:
        for partial in path.parent.glob(f"{path.name}{ocp.utils.TMP_DIR_SUFFIX}*"):
            shutil.rmtree(partial, ignore_errors=True)
        raise


def restore(path: Path, like: Any, sharding: jax.sharding.Sharding) -> Any:
    """The tree at `path`, with the shapes of `like`, on whatever devices `sharding` names."""
    target = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding), like)
    with _in_words(f"{path}: damaged, or not what {CONFIG_FILE} describes"):
        _read_every_block(path.absolute())
        with ocp.StandardCheckpointer() as checkpointer:
            return checkpointer.restore(path.absolute(), target)


@contextlib.contextmanager
def _in_words(what: str) -> Iterator[None]:
    """Orbax raises several kinds of error, plain Exception too, and logs a traceback for each array."""
    level = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        yield
    except Exception as error:
        cause = str(error).partition("\n")[0].partition(" [")[0]
        raise InputError(f"{what} ({cause if len(cause) < 300 else f'{cause[:150]}...{cause[-150:]}'})") from error
    finally:
        logging.disable(level)


def _read_every_block(path: Path) -> None:
    """Find a missing or cut-off file now: Orbax reads in parallel, and would print a traceback for each read."""
    store = tensorstore.KvStore.open({"driver": "ocdbt", "base": {"driver": "file", "path": f"{path}/"}}).result()
    for key in store.list().result():
        if not store.read(key).result().value:
            raise FileNotFoundError(f"no data for {key.decode()}")
