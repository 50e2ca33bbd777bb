"""Multi-object tracking with learned memory, in JAX."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from memot_jax import counting, ops
    from memot_jax.core.errors import InputError, InputWarning
    from memot_jax.core.types import Detections, Frame, Tracks
    from memot_jax.detectors.base import Detector
    from memot_jax.pipeline.dataframes import to_dataframe
    from memot_jax.pipeline.track import track_video
    from memot_jax.tracking.cameras import Cameras
    from memot_jax.tracking.tracker import Tracker
    from memot_jax.weights.loading import load

__all__ = [
    "Cameras",
    "Detections",
    "Detector",
    "Frame",
    "InputError",
    "InputWarning",
    "Tracker",
    "Tracks",
    "counting",
    "load",
    "ops",
    "to_dataframe",
    "track_video",
]
__version__ = "0.2.0.dev0"

_MODULES = {
    "Cameras": "memot_jax.tracking.cameras",
    "Detections": "memot_jax.core.types",
    "Detector": "memot_jax.detectors.base",
    "Frame": "memot_jax.core.types",
    "InputError": "memot_jax.core.errors",
    "InputWarning": "memot_jax.core.errors",
    "Tracker": "memot_jax.tracking.tracker",
    "Tracks": "memot_jax.core.types",
    "load": "memot_jax.weights.loading",
    "to_dataframe": "memot_jax.pipeline.dataframes",
    "track_video": "memot_jax.pipeline.track",
}


def __getattr__(name: str) -> Any:
    """Imports a public name on first use, so that `memot evaluate` starts without JAX, and the models need only it."""
    if name in ("counting", "ops"):
        return importlib.import_module(f"memot_jax.{name}")
    if name in _MODULES:
        return getattr(importlib.import_module(_MODULES[name]), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
