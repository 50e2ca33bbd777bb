"""The architectures, under the names that a config's `architecture` gives them."""

from collections.abc import Callable
from typing import Any, NamedTuple

from memot_jax.models.memot import MeMOT, MeMOTConfig
from memot_jax.models.mmtt import MMTT, MMTTConfig
from memot_jax.models.mmtt_plus import MMTTPlus, MMTTPlusConfig
from memot_jax.models.protocol import Model


class Architecture(NamedTuple):
    """A model's class, and the dataclass of settings that it is built from."""

    model_class: Callable[[Any], Model]
    config_class: type


MODELS = {
    "memot": Architecture(MeMOT, MeMOTConfig),
    "mmtt": Architecture(MMTT, MMTTConfig),
    "mmtt_plus": Architecture(MMTTPlus, MMTTPlusConfig),
}
