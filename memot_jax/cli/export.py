"""Write a trained model as a self-contained folder, which --model takes."""

import argparse

from memot_jax.cli.folders import local_or_bucket
from memot_jax.core.buckets import open_folder
from memot_jax.core.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's options."""
    add = parser.add_argument
    add("model", metavar="WORKDIR", help="a training run's folder, its best/, an export, or a shipped model's name")
    add(
        "--out",
        type=local_or_bucket,
        required=True,
        metavar="DIR",
        help="a new or empty folder, or an export to replace; local or gs://BUCKET/FOLDER",
    )
    add("--stablehlo", action="store_true", help="add the tracking step as a program that needs only JAX")
    add("--capacity", type=int, metavar="N", help="that program's track slots and detection rows (default: as trained)")
    add("--feature-size", type=int, metavar="F", help="the length of the re-ID features that it takes (default: none)")


def run(arguments: argparse.Namespace) -> None:
    """Runs the command."""
    from memot_jax.core.terminal import console
    from memot_jax.tracking.runtime import CAPACITIES
    from memot_jax.weights import export, stablehlo
    from memot_jax.weights.loading import load

    max_size = CAPACITIES[-1]
    for size in arguments.capacity, arguments.feature_size:
        if size is not None and not (arguments.stablehlo and 1 <= size <= max_size):
            raise InputError(f"--capacity and --feature-size go with --stablehlo, and are from 1 to {max_size}")
    with open_folder(arguments.out) as folder:
        export.check_destination(folder)  # before the slow work
        trained = load(arguments.model)
        programs = None
        if arguments.stablehlo:
            programs = stablehlo.programs(trained, arguments.capacity, arguments.feature_size)
        export.export(trained, folder, programs)
    console.print(f"Exported to {folder}. Track with: memot track SOURCE --model {folder} --out DIR")
