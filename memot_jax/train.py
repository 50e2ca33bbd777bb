"""Runs `memot train` as `python -m memot_jax.train`."""

import sys

from memot_jax.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
