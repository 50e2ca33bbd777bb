"""Saving and restoring a tracker's state in mid-stream, as a NumPy .npz file.

The file has a JSON header, and one array for each leaf of the `Memory`, named by its path: `track_state.fits.mean`,
for example. So renaming a field of a model's state needs a new format version, and an entry in `_RENAMED_FIELDS`.
"""

import functools
import json
import zipfile
from pathlib import Path
from typing import Any

import jax
import numpy as np

from memot_jax.core.errors import InputError
from memot_jax.core.files import atomic_write
from memot_jax.tracking.appearance import AppearanceMemory
from memot_jax.tracking.runtime import CAPACITIES, Runner
from memot_jax.weights.loading import load
from memot_jax.weights.trained import TrainedModel, digest

FORMAT_VERSION = 2
_HEADER = "facts"  # the same in every format, so that an older release can tell that a file is too new for it
_APPEARANCE_PREFIX = "appearance."  # of the arrays of the `AppearanceMemory`

# The fields that each format renamed, from their names in the format before it.
_RENAMED_FIELDS = {
    2: {
        "notes": "track_state",
        "births": "last_id",
        "kind": "class_id",
        "trust": "stats",
        "trends": "fits",
        "lost": "lost_seconds",
        "age": "age_seconds",
        "links": "matches",
        "strangers": "rejected_links",
    },
}
# The fingerprints of weights that earlier releases shipped, and the shipped model that carries on from their state.
# MMTT+'s state holds only boxes and their statistics, so it means the same to any weights.
_REPLACED_WEIGHTS = {"dfb6c7d35ce3be3b2f7a588a176574c8837465a400fc13517c4643c1636b5e43": "mmtt-plus"}
# The format that added the arrays below each path. Read from an earlier one, they are as in an empty memory.
_ADDED_ARRAYS = {
    "scene.score_scale.counts": 2,
    "scene.appearance.": 2,
    "track_state.past_appearance.": 2,
    "track_state.was_missed": 2,
}


def write(path: Path, runner: Runner, appearance: AppearanceMemory, extras: dict[str, Any]) -> None:
    """Saves a tracker's two memories, whole or not at all. `extras` is any JSON data to keep with them."""
    header = {
        "format_version": FORMAT_VERSION,
        "weights": _fingerprint(runner.trained),
        "capacity": runner.step.capacity,
        "feature_size": runner.step.feature_size,
        "extras": extras,
    }
    arrays = {_array_name(key_path): leaf for key_path, leaf in jax.tree.leaves_with_path(runner.state)}
    arrays |= {_APPEARANCE_PREFIX + name: array for name, array in appearance.arrays().items()}
    arrays[_HEADER] = json.dumps(header)
    with atomic_write(path) as partial, partial.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def read(path: Path, trained: TrainedModel) -> tuple[Runner, AppearanceMemory, dict[str, Any]]:
    """Returns what `write` saved, in this format or an earlier one.

    Raises:
        InputError: if the file is damaged, is in a newer format, or was saved with other weights than `trained`'s.
    """
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            header = json.loads(archive[_HEADER].item())
            _check_header(header, trained)
            saved_names = {_current_name(name, header["format_version"]): name for name in archive}
            added_later = tuple(start for start, added in _ADDED_ARRAYS.items() if added > header["format_version"])

            def read_leaf(key_path: Any, empty: np.ndarray) -> np.ndarray:
                name = _array_name(key_path)
                if name.startswith(added_later):
                    return empty
                return np.asarray(archive[saved_names[name]], empty.dtype).reshape(empty.shape)

            runner = Runner(trained, header["feature_size"], header["capacity"])
            runner.state = jax.tree.map_with_path(read_leaf, runner.step.empty_state)
            appearance_arrays = {
                name.removeprefix(_APPEARANCE_PREFIX): archive[name]
                for name in archive
                if name.startswith(_APPEARANCE_PREFIX)
            }
            return runner, AppearanceMemory.from_arrays(appearance_arrays), header["extras"]
    except (ValueError, KeyError, TypeError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: not a state that this tracker can restore ({error})") from error


def _check_header(header: dict[str, Any], trained: TrainedModel) -> None:
    if header["format_version"] > FORMAT_VERSION:
        raise ValueError("a newer memot-jax wrote it")
    if header["weights"] != _fingerprint(trained) and not _replaces(trained, header["weights"]):
        raise ValueError("it was saved with other weights")
    if header["capacity"] > max(CAPACITIES[-1], trained.model.config.capacity):
        raise ValueError("it has too many slots")


def _replaces(trained: TrainedModel, fingerprint: str) -> bool:
    """Returns whether `trained` is the shipped model that took the place of the weights with this fingerprint."""
    name = _REPLACED_WEIGHTS.get(fingerprint)
    return name is not None and _fingerprint(load(name, device="cpu")) == _fingerprint(trained)


def _current_name(name: str, version: int) -> str:
    """Returns today's name for an array that was saved in format `version`."""
    fields = name.split(".")
    for renamed_in, new_names in _RENAMED_FIELDS.items():
        if renamed_in > version:
            fields = [new_names.get(field, field) for field in fields]
    return ".".join(fields)


def _array_name(key_path: Any) -> str:
    return str(jax.tree_util.keystr(key_path, simple=True, separator="."))


@functools.lru_cache(maxsize=1)
def _fingerprint(trained: TrainedModel) -> str:
    """Returns a digest of the parameters that is the same at either precision."""
    return digest(trained.at("bfloat16").params)
