"""Search a model's thresholds on labelled sequences, and write it as a folder that --model takes."""

import argparse
from pathlib import Path

from memot_jax.cli import options
from memot_jax.core.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the options."""
    add = parser.add_argument
    add("dataset", type=options.path, metavar="DATASET", help="a sequence with its gt/gt.txt, or a folder of them")
    add("--out", type=options.path, required=True, metavar="DIR", help="a new or empty folder, or an export to replace")
    options.add_tracking(parser)
    add("--trials", type=int, default=60, metavar="N", help="the most settings to try (default: %(default)s)")


def run(arguments: argparse.Namespace) -> None:
    """Runs the command."""
    from memot_jax.core.terminal import console
    from memot_jax.tuning import search, segments
    from memot_jax.weights import export
    from memot_jax.weights.loading import load_for_tracking

    if arguments.trials < 1:
        raise InputError("--trials must be at least 1")
    export.check_destination(arguments.out)
    if arguments.out.exists() and Path(arguments.model).expanduser().resolve() == arguments.out.resolve():
        raise InputError(f"{arguments.out} is the model to tune, and the result would replace it; give another --out")
    labelled = segments.labelled_sources(arguments.dataset, arguments.fps, arguments.detections)
    tracker_options = options.tracker_options(arguments)
    # The model keeps its own precision, because it is exported again.
    trained = load_for_tracking(arguments.model, None, arguments.device)
    with segments.split(labelled, trained, arguments.classes, arguments.detect_fps, **tracker_options) as split:
        result = search.tune(trained, split, arguments.trials)
    export.export(result.model, arguments.out)
    print(result)
    console.print(f"Saved in {arguments.out}. Track with: memot track SOURCE --model {arguments.out} --out DIR")
