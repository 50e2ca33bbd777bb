"""The commands keep compiled programs on disk, so that only the first run waits for XLA."""

import os
from pathlib import Path


def cache_compilations() -> None:
    """Use ~/.cache/memot_jax/xla, unless JAX_COMPILATION_CACHE_DIR is set."""
    import jax

    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        jax.config.update("jax_compilation_cache_dir", str(Path.home() / ".cache" / "memot_jax" / "xla"))
