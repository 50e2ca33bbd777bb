"""The HOTA, CLEAR and Identity metrics. They equal TrackEval's, and need only NumPy and SciPy."""

from memot_jax.evaluation.scoring import Report, evaluate

__all__ = ["Report", "evaluate"]
