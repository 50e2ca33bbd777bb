"""MMTT: Modeling Human Memory in Multi-Object Tracking with Transformers (Li and Lu)."""

from memot_jax.models.mmtt.config import MMTTConfig
from memot_jax.models.mmtt.model import MMTT

__all__ = ["MMTT", "MMTTConfig"]
