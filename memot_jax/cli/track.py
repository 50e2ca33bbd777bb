"""Track the objects in videos, a camera or stream, a folder of images, sequences, or a file of detections."""

import argparse
import dataclasses

from memot_jax.cli import options, regions
from memot_jax.cli.reporting import Failures
from memot_jax.core.errors import InputError, UnavailableError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the options."""
    add = parser.add_argument
    add("source", metavar="SOURCE", help="a file, a folder, a camera's number, or an address such as rtsp://...")
    add("--out", type=options.path, required=True, metavar="DIR", help="gets each source's results, under its name")
    add(
        "--format",
        type=options.output_formats,
        default="mot",
        metavar="A,B",
        help="what is written: mot (<name>.txt), csv or json (a row for each box, and one for each track), "
        "kitti, or cvat (an archive to upload) (default: %(default)s)",
    )
    add("--video", action="store_true", help="also write <name>.mp4, with ids and trails")
    regions.add_arguments(parser)
    options.add_tracking(parser)
    options.add_reading(parser)
    add(
        "--class-names",
        type=options.class_names,
        default={},
        metavar="A,B",
        help="names for a detections file's class numbers, from 0, or numbered as in 1=person,3=car",
    )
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
    from memot_jax.io.result_paths import ResultFiles

    # This comes before the import of JAX, so that bad input is refused at once.
    counting = regions.counting_options(arguments)
    if counting and not arguments.video:
        raise InputError("--line and --zone are drawn in the video, so add --video; for the counts, run memot count")
    failures = Failures(arguments.command)
    read_options = dataclasses.replace(options.read_options(arguments), class_names=arguments.class_names)
    sources = find_sources(arguments.source, arguments.fps, arguments.detections, failures.report, read_options)
    if arguments.class_names and not all(source.detections for source in sources):
        raise InputError("--class-names is for a file of detections; to choose among a detector's, give --classes")
    outputs = [ResultFiles(arguments.out, source.name, arguments.format, arguments.video) for source in sources]

    from memot_jax.core.terminal import console
    from memot_jax.pipeline import results
    from memot_jax.pipeline.track import tracker_for
    from memot_jax.postprocess.interpolation import check_gap
    from memot_jax.weights.loading import load_for_tracking

    check_gap(arguments.interpolate)
    results.check_outputs(sources, outputs)
    tracker_options = options.tracker_options(arguments)
    model = load_for_tracking(arguments.model, arguments.precision, arguments.device)
    trackers = [tracker_for(source, model, arguments.classes, **tracker_options) for source in sources]

    succeeded = 0
    previous = None  # the last source that was tracked
    previous_files = None
    for source, tracker, output in zip(sources, trackers, outputs, strict=True):
        try:
            with results.reserved(source, output) as files:
                if previous and previous_files and source.is_copy_of(previous):
                    results.copy_results(previous_files, files)
                    summary = f"the same frames as {previous.name}"
                else:
                    summary = results.write_results(
                        source, tracker, files, arguments.interpolate, arguments.detect_fps, counting
                    )
        except UnavailableError:  # the other sources would need the detector too
            raise
        except InputError as error:
            failures.report(error)
            continue
        succeeded += 1
        previous = source
        previous_files = files
        console.print(f"{source.name}: {summary} -> {', '.join(map(str, files.paths))}")
    return failures.exit_status(succeeded)
