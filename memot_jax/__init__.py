"""Multi-object tracking with learned memory, in JAX."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from data_pipelines.errors import InputError, InputWarning
    from memot_jax import ops
    from memot_jax.tracking.cameras import Cameras
    from memot_jax.tracking.tracker import Tracker, Tracks
    from memot_jax.tracking.video import track_video
    from memot_jax.weights.loading import load

__all__ = ["Cameras", "InputError", "InputWarning", "Tracker", "Tracks", "load", "ops", "track_video"]
__version__ = "0.2.0.dev0"

_HOMES = {
    "Cameras": "memot_jax.tracking.cameras",
    "InputError": "data_pipelines.errors",
    "InputWarning": "data_pipelines.errors",
    "Tracker": "memot_jax.tracking.tracker",
    "Tracks": "memot_jax.tracking.tracker",
    "track_video": "memot_jax.tracking.video",
    "load": "memot_jax.weights.loading",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `memot evaluate` needs no JAX, and the models need nothing else."""
    if name == "ops":
        return importlib.import_module("memot_jax.ops")
    if name in _HOMES:
        return getattr(importlib.import_module(_HOMES[name]), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
