"""Choosing a JAX device, and keeping compiled programs on disk."""

import contextlib
import os
from pathlib import Path
from typing import Any, get_args

import jax

from memot_jax.core.defaults import DeviceName
from memot_jax.core.errors import InputError

type Device = Any  # jax.Device, which type checkers cannot read

_MAX_CACHE_BYTES = 2 * 2**30  # JAX deletes the least recently used programs beyond this
_EXTRAS = {"gpu": "cuda", "tpu": "tpu"}


def find_device(name: DeviceName | None) -> Device:
    """Returns this host's first device of a type. None gives JAX's default, which is an accelerator if there is one."""
    if name not in (None, *get_args(DeviceName)):
        raise InputError(f"the device is cpu, gpu or tpu, not {name!r}")
    try:
        return jax.local_devices(backend=name)[0]
    except RuntimeError as error:
        if name is None:
            raise
        advice = f'for one, pip install "memot-jax[{_EXTRAS[name]}]"' if name in _EXTRAS else "see JAX_PLATFORMS"
        raise InputError(f"JAX finds no {name.upper()} on this machine; {advice}") from error


def host_device() -> Device:
    """Returns the CPU, or JAX's default device if `JAX_PLATFORMS` leaves the CPU out."""
    try:
        return find_device("cpu")
    except InputError:
        return find_device(None)


def enable_compilation_cache() -> None:
    """Keeps compiled programs in ~/.cache/memot_jax/xla, up to 2 GB, so that only the first run waits for XLA.

    It does nothing if JAX already has a cache folder, or if there is no home folder to write in.
    """
    if jax.config.values["jax_compilation_cache_dir"] is not None:
        return
    with contextlib.suppress(OSError, RuntimeError):
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "memot_jax", "xla")
        folder.mkdir(parents=True, exist_ok=True)
        if jax.config.values["jax_compilation_cache_max_size"] < 0:
            jax.config.update("jax_compilation_cache_max_size", _MAX_CACHE_BYTES)
        jax.config.update("jax_compilation_cache_dir", str(folder))
