"""File formats, data sets and loaders. Nothing here imports `memot_jax`."""
