"""Copies a training run's model into the package, under a name that `--model` then accepts."""

import argparse
from pathlib import Path

from memot_jax.weights.loading import SHIPPED, ship


def main() -> None:
    """Ships the run that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="the training run's workdir")
    parser.add_argument("name", help="such as mmtt-plus")
    arguments = parser.parse_args()
    ship(arguments.run, SHIPPED / arguments.name)


if __name__ == "__main__":
    main()
