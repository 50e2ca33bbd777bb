"""The documented home of `fit`, which prepares an image for MeMOT's step in the way that training does."""

from memot_jax.io.canvas import fit

__all__ = ["fit"]
