"""Tracking with a trained model, NumPy in and out."""
