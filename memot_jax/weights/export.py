"""Writing a model as a self-contained folder."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

from etils import epath

from memot_jax.core.buckets import AnyPath, children
from memot_jax.core.errors import InputError
from memot_jax.core.files import locked
from memot_jax.weights import storage
from memot_jax.weights.loading import EXPORTED_PARAMS, NEXT_EXPORT
from memot_jax.weights.trained import CONFIG_FILE, TrainedModel, describe, digest, write_config

_STABLEHLO_FOLDER = "stablehlo"
_EXPORT_NAMES = {CONFIG_FILE, EXPORTED_PARAMS, _STABLEHLO_FOLDER}


def check_destination(folder: AnyPath) -> None:
    """Raises `InputError` unless the folder is missing, is empty, or holds an earlier export."""
    names = {path.name for path in children(folder)}
    is_export = names - {_STABLEHLO_FOLDER} == {CONFIG_FILE, EXPORTED_PARAMS}
    is_interrupted_export = names - _EXPORT_NAMES == {NEXT_EXPORT}
    if names and not (is_export or is_interrupted_export):
        raise InputError(f"{folder} holds something other than an export; give a new or empty folder as --out")


def export(trained: TrainedModel, folder: AnyPath, programs: Mapping[str, bytes] | None = None) -> None:
    """Writes a model's settings and parameters to a folder. After an error, it holds the earlier export or this one.

    If another run is writing the same local folder, this waits for it and then replaces its export.

    Args:
        trained: the model.
        folder: a new or empty folder, or an earlier export to replace.
        programs: serialized StableHLO programs to include, by file name.
    """
    if isinstance(folder, Path):
        _export_locally(trained, folder.resolve(), programs or {})
    else:
        _export_to_bucket(trained, folder, programs or {})


def _export_locally(trained: TrainedModel, folder: Path, programs: Mapping[str, bytes]) -> None:
    # Waiting is better than a refusal: writing takes seconds, and `memot tune` would lose its whole search.
    with (
        locked(folder, f"another run is writing {folder}", wait=True),
        tempfile.TemporaryDirectory(prefix=f".{folder.name}-", dir=folder.parent) as scratch,
    ):
        check_destination(folder)
        new_export = Path(scratch, "new")
        _write_files(trained, new_export, programs)
        if folder.exists():
            folder.rename(Path(scratch, "old"))
        new_export.rename(folder)


def _export_to_bucket(trained: TrainedModel, folder: epath.Path, programs: Mapping[str, bytes]) -> None:
    """Uploads an export into a subfolder, and only then replaces the earlier one, since a bucket cannot rename.

    `load` reads that subfolder for as long as it has a config.json, so there is a whole export at every moment.
    """
    check_destination(folder)
    _install_next_export(folder)  # An interrupted export may have left the only whole copy there.
    with tempfile.TemporaryDirectory() as scratch:
        _write_files(trained, Path(scratch), programs)
        _copy_export(Path(scratch), folder / NEXT_EXPORT)
    _install_next_export(folder)


def _install_next_export(folder: epath.Path) -> None:
    """Replaces a folder's export with the one in its subfolder, if that is complete, and deletes the subfolder."""
    next_export = folder / NEXT_EXPORT
    if (next_export / CONFIG_FILE).exists():
        (folder / CONFIG_FILE).unlink(missing_ok=True)
        for name in EXPORTED_PARAMS, _STABLEHLO_FOLDER:
            (folder / name).rmtree(missing_ok=True)
        _copy_export(next_export, folder)
        (next_export / CONFIG_FILE).unlink()
    next_export.rmtree(missing_ok=True)


def _copy_export(source: AnyPath, destination: epath.Path) -> None:
    """Copies an export into a bucket. config.json goes last, so it is there only if all the rest is."""
    for path in sorted(children(source), key=lambda path: path.name == CONFIG_FILE):
        if path.is_dir():
            _copy_export(path, destination / path.name)
        else:
            (destination / path.name).write_bytes(path.read_bytes())


def _write_files(trained: TrainedModel, folder: Path, programs: Mapping[str, bytes]) -> None:
    write_config(folder, describe(trained.model) | {"sha256": digest(trained.params)})
    storage.save(folder / EXPORTED_PARAMS, trained.params)
    for name, program in programs.items():
        path = folder / _STABLEHLO_FOLDER / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(program)
