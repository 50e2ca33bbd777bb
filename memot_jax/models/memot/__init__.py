"""MeMOT: multi-object tracking with memory."""

from memot_jax.models.memot.config import LossConfig, MeMOTConfig
from memot_jax.models.memot.model import MeMOT

__all__ = ["LossConfig", "MeMOT", "MeMOTConfig"]
