"""Training data: reading the data sets, and sampling augmented clips from them.

Of `memot_jax`, this package imports only `core` and `io`.
"""
