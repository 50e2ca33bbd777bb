"""Loading, converting and exporting weights: shipped models, training runs and Hugging Face checkpoints."""
