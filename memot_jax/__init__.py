"""Multi-object tracking with learned memory, in JAX."""

import importlib
from typing import TYPE_CHECKING, Any

from data_pipelines.errors import InputError, InputWarning

if TYPE_CHECKING:
    from memot_jax import ops
    from memot_jax.tracking.cameras import Cameras
    from memot_jax.tracking.tracker import Tracker, Tracks
    from memot_jax.tracking.video import track_video
    from memot_jax.weights.loading import load

__all__ = ["Cameras", "InputError", "InputWarning", "Tracker", "Tracks", "load", "ops", "track_video"]
__version__ = "0.1.0"

_HOMES = {
    "Cameras": "tracking.cameras",
    "Tracker": "tracking.tracker",
    "Tracks": "tracking.tracker",
    "track_video": "tracking.video",
    "load": "weights.loading",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `memot evaluate` needs no JAX, and the models need nothing else."""
    if name == "ops":
        return importlib.import_module("memot_jax.ops")
    if name in _HOMES:
        return getattr(importlib.import_module(f"memot_jax.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
