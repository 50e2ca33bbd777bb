"""Training data for the models that track a detector's boxes."""
