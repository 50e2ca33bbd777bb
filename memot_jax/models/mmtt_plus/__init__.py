"""MMTT+: MMTT's three parts, scoring links between tracks and detections."""

from memot_jax.models.mmtt_plus.config import MMTTPlusConfig
from memot_jax.models.mmtt_plus.model import MMTTPlus

__all__ = ["MMTTPlus", "MMTTPlusConfig"]
