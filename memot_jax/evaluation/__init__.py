"""HOTA, CLEAR and Identity, equal to TrackEval's. NumPy and SciPy only."""

from memot_jax.evaluation.scoring import Report, evaluate

__all__ = ["Report", "evaluate"]
