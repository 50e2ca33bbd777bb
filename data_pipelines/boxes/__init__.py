"""Training data for MMTT and MMTT+, the models that track a detector's boxes."""
