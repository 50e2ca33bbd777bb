"""Draw saved results onto their video, without tracking again."""

import argparse

from memot_jax.cli import options
from memot_jax.core.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    add = parser.add_argument
    add("source", metavar="SOURCE", help="a video, a folder of images, a sequence, or a folder of sequences")
    add("results", type=options.path, metavar="RESULTS", help="any tracker's file, labels, or a folder of <name>.txt")
    add("--out", type=options.path, required=True, metavar="DIR", help="gets <name>.mp4")
    options.add_fps(parser)


def run(arguments: argparse.Namespace) -> None:
    """Run the command."""
    from memot_jax.core.files import protect_inputs
    from memot_jax.core.terminal import console, progress_bar
    from memot_jax.io.sources import find_sources
    from memot_jax.visualize.video import read_results, redraw

    sources, jobs = find_sources(arguments.source, arguments.fps), []
    if len(sources) > 1 and not arguments.results.is_dir():
        raise InputError(f"{arguments.source} holds several sequences, so RESULTS is a folder of <name>.txt")
    for source in sources:
        file = arguments.results / f"{source.name}.txt" if arguments.results.is_dir() else arguments.results
        if not file.is_file():
            raise InputError(f"{file}: no such file, so {source.name} has no results to draw")
        path = arguments.out / f"{source.name}.mp4"
        protect_inputs([path], [*source.files, file])
        jobs.append((source, read_results(source, file), path))
    arguments.out.mkdir(parents=True, exist_ok=True)
    for source, results, path in jobs:
        with progress_bar() as bar:
            frames = sum(1 for _ in bar.track(redraw(source, results, path), source.length, description=source.name))
        console.print(f"{source.name}: {frames} frames -> {path}")
