"""Track the objects in videos, a camera or stream, a folder of images, sequences, or a file of detections."""

import argparse

from memot_jax.cli import options
from memot_jax.cli.reporting import Failures
from memot_jax.core.errors import InputError, UnavailableError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the options."""
    add = parser.add_argument
    add("source", metavar="SOURCE", help="a file, a folder, a camera's number, or an address such as rtsp://...")
    add("--out", type=options.path, required=True, metavar="DIR", help="gets <name>.txt, in MOTChallenge format")
    add("--video", action="store_true", help="also write <name>.mp4, with ids and trails")
    options.add_tracking(parser)
    add(
        "--interpolate",
        type=float,
        nargs="?",
        default=0.0,
        const=1.0,
        metavar="S",
        help="offline: fill a track's gaps of up to S seconds (%(const)g if S is left out)",
    )


def run(arguments: argparse.Namespace) -> int:
    """Runs the command, and returns its exit status. A source that fails is reported, and the rest are tracked."""
    from memot_jax.io.discovery import find_sources

    # This comes before the import of JAX, so that bad input is refused at once.
    failures = Failures(arguments.command)
    sources = find_sources(arguments.source, arguments.fps, arguments.detections, failures.report)

    from memot_jax.core.terminal import console
    from memot_jax.pipeline import results
    from memot_jax.pipeline.track import tracker_for
    from memot_jax.postprocess.interpolation import check_gap
    from memot_jax.weights.loading import load_for_tracking

    check_gap(arguments.interpolate)
    results.check_outputs(sources, arguments.out, arguments.video)
    tracker_options = options.tracker_options(arguments)
    model = load_for_tracking(arguments.model, arguments.precision, arguments.device)
    trackers = [tracker_for(source, model, arguments.classes, **tracker_options) for source in sources]

    succeeded = 0
    previous = None  # the last source that was tracked
    for source, tracker in zip(sources, trackers, strict=True):
        try:
            with results.result_files(source, arguments.out, arguments.video) as files:
                if previous and source.is_copy_of(previous):
                    results.copy_results(
                        results.ResultFiles.named(arguments.out, previous.name, arguments.video), files
                    )
                    summary = f"the same frames as {previous.name}"
                else:
                    summary = results.write_results(source, tracker, files, arguments.interpolate, arguments.detect_fps)
        except UnavailableError:  # the other sources would need the detector too
            raise
        except InputError as error:
            failures.report(error)
            continue
        succeeded += 1
        previous = source
        console.print(f"{source.name}: {summary} -> {', '.join(map(str, files.paths))}")
    return failures.exit_status(succeeded)
