"""Writing a model as a self-contained folder."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

from memot_jax.core.errors import InputError
from memot_jax.core.files import locked
from memot_jax.weights import storage
from memot_jax.weights.loading import EXPORTED_PARAMS
from memot_jax.weights.trained import CONFIG_FILE, TrainedModel, describe, digest, write_config

_STABLEHLO_FOLDER = "stablehlo"


def check_destination(folder: Path) -> None:
    """Raises `InputError` unless the folder is missing, is empty, or holds an earlier export."""
    names = {path.name for path in folder.iterdir()} if folder.exists() else set()
    is_export = names - {_STABLEHLO_FOLDER} == {CONFIG_FILE, EXPORTED_PARAMS}
    if names and not is_export:
        raise InputError(f"{folder} holds something other than an export; give a new or empty folder as --out")


def export(trained: TrainedModel, folder: Path, programs: Mapping[str, bytes] | None = None) -> None:
    """Writes a model's settings and parameters to a folder. After an error, an earlier export there is unchanged.

    If another run is writing the same folder, this waits for it and then replaces its export.

    Args:
        trained: the model.
        folder: a new or empty folder, or an earlier export to replace.
        programs: serialized StableHLO programs to include, by file name.
    """
    folder = folder.resolve()
    # Waiting is better than a refusal: writing takes seconds, and `memot tune` would lose its whole search.
    with (
        locked(folder, f"another run is writing {folder}", wait=True),
        tempfile.TemporaryDirectory(prefix=f".{folder.name}-", dir=folder.parent) as scratch,
    ):
        check_destination(folder)
        new_export = Path(scratch, "new")
        _write_files(trained, new_export, programs or {})
        if folder.exists():
            folder.rename(Path(scratch, "old"))
        new_export.rename(folder)


def _write_files(trained: TrainedModel, folder: Path, programs: Mapping[str, bytes]) -> None:
    write_config(folder, describe(trained.model) | {"sha256": digest(trained.params)})
    storage.save(folder / EXPORTED_PARAMS, trained.params)
    for name, program in programs.items():
        path = folder / _STABLEHLO_FOLDER / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(program)
