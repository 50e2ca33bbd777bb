"""Array operations that the models are built from."""

from memot_jax.ops.assignment import assign
from memot_jax.ops.deformable import deformable_attention

__all__ = ["assign", "deformable_attention"]
