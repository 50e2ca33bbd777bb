"""Compiled programs are kept on disk, so that only the first run waits for XLA."""

from pathlib import Path

import jax


def cache_compilations() -> None:
    """Use ~/.cache/memot_jax/xla, unless JAX has been given a folder for its cache."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(Path("~/.cache/memot_jax/xla").expanduser()))
