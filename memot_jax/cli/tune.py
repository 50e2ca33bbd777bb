"""Search a model's thresholds on labelled sequences, and write it as a folder that --model takes."""

import argparse

from memot_jax.cli import options
from memot_jax.core.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    add = parser.add_argument
    add("dataset", type=options.path, metavar="DATASET", help="a sequence with its gt/gt.txt, or a folder of them")
    add("--out", type=options.path, required=True, metavar="DIR", help="a new or empty folder, or an export to replace")
    options.add_tracking(parser)
    add("--trials", type=int, default=60, metavar="N", help="the most settings to try (default: %(default)s)")


def run(arguments: argparse.Namespace) -> None:
    """Run the command."""
    from memot_jax.core.terminal import console
    from memot_jax.tuning import parts, search
    from memot_jax.weights import export
    from memot_jax.weights.loading import load

    if arguments.trials < 1:
        raise InputError("--trials must be at least 1")
    export.check_destination(arguments.out)
    if arguments.out.exists() and options.path(arguments.model).resolve() == arguments.out.resolve():
        raise InputError(f"{arguments.out} is the model to tune, and the result would replace it; give another --out")
    labelled = parts.labelled_sources(arguments.dataset, arguments.fps, arguments.detections)
    trained, given = load(arguments.model), {"detector": arguments.detector, "precision": arguments.precision}
    with parts.recorded(labelled, trained, arguments.classes, **given) as (searched, held_out):
        outcome = search.tune(trained, searched, held_out, arguments.trials)
    export.export(outcome.model, arguments.out)
    print(outcome)
    console.print(f"Saved in {arguments.out}. Track with: memot track SOURCE --model {arguments.out} --out DIR")
