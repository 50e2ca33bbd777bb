"""Runs the `memot` command as `python -m memot_jax`."""

import sys

from memot_jax.cli import main

if __name__ == "__main__":
    sys.exit(main())
