"""The networks, their losses and their tracking steps. They import only JAX, Flax, Optax and NumPy."""
