"""Put a training run's model into the package, under a name that `--model` then takes."""

import argparse
from pathlib import Path

from memot_jax.weights.loading import SHIPPED, ship

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("name")
    arguments = parser.parse_args()
    ship(arguments.run, SHIPPED / arguments.name)
