"""The models by name."""

from collections.abc import Callable
from typing import Any

from memot_jax.models.memot import MeMOT, MeMOTConfig
from memot_jax.models.mmtt import MMTT, MMTTConfig
from memot_jax.models.mmtt_plus import MMTTPlus, MMTTPlusConfig
from memot_jax.models.protocol import Model

# A model's constructor, and the dataclass of settings that it takes.
MODELS: dict[str, tuple[Callable[[Any], Model], type]] = {
    "memot": (MeMOT, MeMOTConfig),
    "mmtt": (MMTT, MMTTConfig),
    "mmtt_plus": (MMTTPlus, MMTTPlusConfig),
}
