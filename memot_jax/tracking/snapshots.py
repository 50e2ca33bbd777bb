"""A tracker's state in mid-stream, as a NumPy .npz file."""

import functools
import json
import zipfile
from pathlib import Path
from typing import Any

import jax
import numpy as np

from memot_jax.core.errors import InputError
from memot_jax.core.files import atomic_write
from memot_jax.tracking.runtime import CAPACITIES, Runner
from memot_jax.weights.trained import TrainedModel, digest

_FORMAT_VERSION = 1


def write(path: Path, runner: Runner, extras: dict[str, Any]) -> None:
    """Save the memory, and `extras`, which are plain data."""
    facts = {
        "format_version": _FORMAT_VERSION,
        "weights": _fingerprint(runner.trained),
        "capacity": runner.step.capacity,
        "feature_size": runner.step.feature_size,
        "extras": extras,
    }
    arrays = {_name(place): x for place, x in jax.tree.leaves_with_path(runner.state)}
    with atomic_write(path) as partial, partial.open("wb") as file:
        np.savez(file, allow_pickle=False, facts=json.dumps(facts), **arrays)


def read(path: Path, trained: TrainedModel) -> tuple[Runner, dict[str, Any]]:
    """What `write` was given."""
    try:
        with path.open("rb") as opened, np.lib.npyio.NpzFile(opened) as file:
            facts = json.loads(file["facts"].item())
            if facts["format_version"] > _FORMAT_VERSION:
                raise ValueError("a newer memot-jax wrote it")
            if facts["weights"] != _fingerprint(trained):
                raise ValueError("it was saved with other weights")
            if facts["capacity"] > max(CAPACITIES[-1], trained.model.config.capacity):
                raise ValueError("it has too many slots")

            def leaf(place: Any, like: np.ndarray) -> np.ndarray:
                return np.asarray(file[_name(place)], like.dtype).reshape(like.shape)

            runner = Runner(trained, facts["feature_size"], facts["capacity"])
            runner.state = jax.tree.map_with_path(leaf, runner.step.empty_state)
            return runner, facts["extras"]
    except (ValueError, KeyError, TypeError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: not a state that this tracker can restore ({error})") from error


@functools.lru_cache(maxsize=1)
def _fingerprint(trained: TrainedModel) -> str:
    """The same at either precision."""
    return digest(trained.at("bfloat16").params)


def _name(place: Any) -> str:
    return str(jax.tree_util.keystr(place, simple=True, separator="."))
