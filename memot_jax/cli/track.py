"""Track the objects in a video, a folder of images, a sequence or a folder of sequences."""

import argparse
from pathlib import Path

from memot_jax.cli.compilation import cache_compilations


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    parser.add_argument("source", type=Path, metavar="SOURCE")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="gets <name>.txt, in MOTChallenge format"
    )
    parser.add_argument("--model", type=Path, required=True, metavar="DIR", help="a training run's folder")
    parser.add_argument("--video", action="store_true", help="also write <name>.mp4, with ids and trails")
    parser.add_argument("--fps", type=float, metavar="F", help="the frame rate (default: the source's, or else 30)")
    parser.add_argument("--classes", metavar="A,B", help="report only these of the model's classes")


def run(arguments: argparse.Namespace) -> None:
    """Run the command."""
    from data_pipelines.sources import find_sources
    from memot_jax.tracking.results import check_outputs, write_results
    from memot_jax.tracking.tracker import Tracker

    sources, out = find_sources(arguments.source.expanduser(), arguments.fps), arguments.out.expanduser()
    check_outputs(sources, out, arguments.video)
    cache_compilations()
    classes = [name.strip() for name in arguments.classes.split(",")] if arguments.classes else None
    write_results(sources, Tracker(arguments.model, classes=classes), out, arguments.video)
