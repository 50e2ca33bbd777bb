"""Fitting a model's thresholds to a user's labels, for `memot tune`."""
