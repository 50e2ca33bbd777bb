"""Detectors that were exported to ONNX. ONNX Runtime is imported only when one is loaded."""

from memot_jax.detectors.onnx.detector import OnnxDetector

__all__ = ["OnnxDetector"]
