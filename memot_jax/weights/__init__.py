"""Weights from the Hugging Face hub, and from training runs."""
