"""A model as a self-contained folder."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

from memot_jax.core.errors import InputError
from memot_jax.weights import storage
from memot_jax.weights.loading import EXPORTED_PARAMS
from memot_jax.weights.trained import CONFIG_FILE, TrainedModel, describe, digest, write_config

STABLEHLO = "stablehlo"


def check_destination(folder: Path) -> None:
    """Refuse a folder that holds anything but an earlier export."""
    names = {path.name for path in folder.iterdir()} if folder.exists() else set()
    if names and names - {STABLEHLO} != {CONFIG_FILE, EXPORTED_PARAMS}:
        raise InputError(f"{folder} holds something other than an export; give a new or empty folder as --out")


def export(trained: TrainedModel, folder: Path, programs: Mapping[str, bytes] | None = None) -> None:
    """Write the parameters and the model's settings, and any StableHLO `programs`, whole or not at all."""
    check_destination(folder)
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{folder.name}-", dir=folder.parent) as scratch:
        new = Path(scratch, "new")
        write_config(new, describe(trained.model) | {"sha256": digest(trained.params)})
        storage.save(new / EXPORTED_PARAMS, trained.params)
        for name, program in (programs or {}).items():
            (new / STABLEHLO).mkdir(exist_ok=True)
            (new / STABLEHLO / name).write_bytes(program)
        if folder.exists():
            folder.rename(Path(scratch, "old"))
        new.rename(folder)
