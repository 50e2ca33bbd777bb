"""Write a trained model as a self-contained folder, which --model takes."""

import argparse

from memot_jax.cli import options
from memot_jax.core.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    add = parser.add_argument
    add("model", metavar="WORKDIR", help="a training run's folder, its best/, an export, or a shipped model's name")
    add("--out", type=options.path, required=True, metavar="DIR", help="a new or empty folder, or an export to replace")
    add("--stablehlo", action="store_true", help="add the tracking step as a program that needs only JAX")
    add("--capacity", type=int, metavar="N", help="that program's slots, and rows of boxes (default: as trained)")
    add("--feature-size", type=int, metavar="F", help="the size of the appearance features that it takes, if any")


def run(arguments: argparse.Namespace) -> None:
    """Run the command."""
    from memot_jax.core.terminal import console
    from memot_jax.tracking.runtime import CAPACITIES
    from memot_jax.weights import export, stablehlo
    from memot_jax.weights.loading import load

    sizes, folder = (arguments.capacity, arguments.feature_size), arguments.out
    if any(size is not None and not (arguments.stablehlo and 0 < size <= CAPACITIES[-1]) for size in sizes):
        raise InputError(f"--capacity and --feature-size go with --stablehlo, and are from 1 to {CAPACITIES[-1]}")
    export.check_destination(folder)
    trained = load(arguments.model)
    export.export(trained, folder, stablehlo.programs(trained, *sizes) if arguments.stablehlo else None)
    console.print(f"Exported to {folder}. Track with: memot track SOURCE --model {folder} --out DIR")
