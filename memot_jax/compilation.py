"""Compiled programs are kept on disk, so that only the first run waits for XLA."""

import contextlib
from pathlib import Path

import jax


def cache_compilations() -> None:
    """Use ~/.cache/memot_jax/xla, unless JAX has been given a folder for its cache, or there is no home to write in."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        with contextlib.suppress(OSError, RuntimeError):
            folder = Path.home() / ".cache" / "memot_jax" / "xla"
            folder.mkdir(parents=True, exist_ok=True)
            jax.config.update("jax_compilation_cache_dir", str(folder))
