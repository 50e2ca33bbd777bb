"""Saving and restoring pytrees with Orbax, and turning its failures into one-line errors."""

import asyncio
import contextlib
import logging
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import orbax.checkpoint as ocp

from memot_jax.core.buckets import AnyPath, absolute
from memot_jax.core.errors import InputError
from memot_jax.weights.trained import CONFIG_FILE

_METADATA_BYTES = 2_000_000  # the disk space allowed for Orbax's own files, on top of the arrays
_MAX_CAUSE_LENGTH = 300  # characters of an Orbax error that are quoted in a message


class _DrainingArrayHandler(ocp.type_handlers.ArrayHandler):
    """Reads arrays as Orbax does, but lets all reads finish before it raises the first one's error.

    Orbax reads in parallel, and closes its event loop at the first error. Each read that is still running then
    prints a traceback, from another thread and at any later time.
    """

    async def deserialize(self, *args: Any, **kwargs: Any) -> Any:
        earlier_tasks = asyncio.all_tasks()
        try:
            return await super().deserialize(*args, **kwargs)
        except Exception:
            while reads := asyncio.all_tasks() - earlier_tasks:
                await asyncio.gather(*reads, return_exceptions=True)
            raise


def save(path: Path, tree: Any) -> None:
    """Writes a pytree of arrays to a new folder, in a run with one host."""
    with guard_save(path, tree), ocp.Checkpointer(ocp.StandardCheckpointHandler()) as checkpointer:
        checkpointer.save(path.absolute(), jax.device_get(tree))


def restore(path: AnyPath, shapes: Any, sharding: jax.sharding.Sharding) -> Any:
    """Reads a pytree of arrays.

    Args:
        path: the folder that it was saved in.
        shapes: a pytree with the shape and type of each array.
        sharding: where to put the arrays. It need not be the devices that they were saved from.

    Raises:
        InputError: the folder is damaged, or holds other arrays.
    """
    target = jax.tree.map(lambda array: jax.ShapeDtypeStruct(array.shape, array.dtype, sharding=sharding), shapes)
    arguments = ocp.args.PyTreeRestore(target, restore_args=ocp.checkpoint_utils.construct_restore_args(target))
    registry = ocp.type_handlers.create_type_handler_registry((jax.Array, _DrainingArrayHandler()))
    with (
        _as_input_error(f"{path}: damaged, or not what {CONFIG_FILE} describes"),
        ocp.Checkpointer(ocp.PyTreeCheckpointHandler(type_handler_registry=registry)) as checkpointer,
    ):
        return checkpointer.restore(absolute(path), args=arguments)


@contextlib.contextmanager
def guard_save(path: AnyPath, tree: Any) -> Iterator[None]:
    """Wraps a block that saves `tree` at `path` with Orbax.

    It first checks that the disk has room. If the block fails, it deletes the partial files and raises `InputError`.
    A bucket has no size, and its partial files are left for the next save to delete.
    """
    message = f"{path} could not be written, and what was saved before is intact"
    if not isinstance(path, Path):
        with _as_input_error(message):
            yield
        return

    path.parent.mkdir(parents=True, exist_ok=True)
    disk = shutil.disk_usage(path.parent)
    needed_bytes = sum(array.nbytes for array in jax.tree.leaves(tree)) + _METADATA_BYTES
    if disk.total and disk.free < needed_bytes:  # Some mounts report a size of 0.
        raise InputError(f"{message} (it needs {needed_bytes / 1e6:,.0f} MB, and the disk has {disk.free / 1e6:,.0f})")
    try:
        with _as_input_error(message):
            yield
    except InputError:
        for partial in path.parent.glob(f"{path.name}{ocp.utils.TMP_DIR_SUFFIX}*"):
            shutil.rmtree(partial, ignore_errors=True)
        raise


@contextlib.contextmanager
def _as_input_error(message: str) -> Iterator[None]:
    """Turns any error in the block into an `InputError`, and silences the traceback that Orbax logs for each array."""
    previous_level = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        yield
    except Exception as error:  # Orbax raises many types, including `Exception` itself.
        raise InputError(f"{message} ({_summarize(error)})") from error
    finally:
        logging.disable(previous_level)


def _summarize(error: Exception) -> str:
    """Returns an error's first line, without the details that TensorStore appends in square brackets."""
    first_line = str(error).partition("\n")[0]
    cause = first_line.partition(" [")[0]
    if len(cause) < _MAX_CAUSE_LENGTH:
        return cause
    half = _MAX_CAUSE_LENGTH // 2
    return f"{cause[:half]}...{cause[-half:]}"
