"""Track the objects in a video, a camera or stream, a folder of images, sequences, or a file of detections."""

import argparse

from memot_jax.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    add = parser.add_argument
    add("source", metavar="SOURCE", help="a path, a camera's number, or an address such as rtsp://...")
    add("--out", type=options.path, required=True, metavar="DIR", help="gets <name>.txt, in MOTChallenge format")
    add("--video", action="store_true", help="also write <name>.mp4, with ids and trails")
    options.add_tracking(parser)
    gaps = "offline: fill a track's gaps of up to S seconds (%(const)g if S is left out)"
    add("--interpolate", type=float, nargs="?", default=0.0, const=1.0, metavar="S", help=gaps)


def run(arguments: argparse.Namespace) -> None:
    """Run the command."""
    from memot_jax.io.sources import find_sources

    sources = find_sources(arguments.source, arguments.fps, arguments.detections)  # refused before JAX is imported

    from memot_jax.pipeline.results import check_outputs, write_results
    from memot_jax.pipeline.track import tracker_for
    from memot_jax.postprocess.interpolation import check_gap
    from memot_jax.weights.loading import load

    check_gap(arguments.interpolate)
    check_outputs(sources, arguments.out, arguments.video)
    model, given = load(arguments.model), {"detector": arguments.detector, "precision": arguments.precision}
    trackers = [tracker_for(source, model, arguments.classes, **given) for source in sources]
    write_results(sources, trackers, arguments.out, arguments.video, arguments.interpolate)
