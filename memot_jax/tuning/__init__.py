"""`memot tune`: a model's thresholds, fitted to a user's labels."""
