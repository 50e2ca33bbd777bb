"""Draw saved results onto their video, without tracking again."""

import argparse

from memot_jax.cli import options, regions
from memot_jax.cli.reporting import Failures
from memot_jax.core.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the options."""
    add = parser.add_argument
    add("source", metavar="SOURCE", help="a video, a folder of images, a sequence, or a folder of videos or sequences")
    add("results", type=options.path, metavar="RESULTS", help="any tracker's file, labels, or a folder of results")
    add("--out", type=options.path, required=True, metavar="DIR", help="gets <name>.mp4")
    options.add_fps(parser)
    regions.add_arguments(parser)
    options.add_reading(parser)


def run(arguments: argparse.Namespace) -> int:
    """Runs the command, and returns its exit status. A source that fails is reported, and the rest are drawn."""
    from memot_jax.core.files import protect_inputs
    from memot_jax.core.terminal import console, progress_bar
    from memot_jax.io.discovery import find_sources
    from memot_jax.visualize.saved_results import locate_results, read_results
    from memot_jax.visualize.video import draw_results

    counting = regions.counting_options(arguments)
    read_options = options.read_options(arguments)
    failures = Failures(arguments.command)
    sources = find_sources(arguments.source, arguments.fps, on_error=failures.report)
    if len(sources) > 1 and not arguments.results.is_dir():
        raise InputError(f"{arguments.source} holds several sequences or videos, so RESULTS is a folder of <name>.txt")
    result_paths = [locate_results(source, arguments.results, read_options) for source in sources]
    video_paths = [arguments.out / f"{source.name}.mp4" for source in sources]
    protect_inputs(video_paths, [*result_paths, *(path for source in sources for path in source.files)])

    succeeded = 0
    for source, result_path, video_path in zip(sources, result_paths, video_paths, strict=True):
        try:
            results = read_results(source, result_path, read_options)
            drawn_frames = draw_results(source, results, video_path, counting)
            with progress_bar() as bar:
                frame_count = sum(1 for _ in bar.track(drawn_frames, source.length, description=source.name))
        except InputError as error:
            failures.report(error)
            continue
        succeeded += 1
        console.print(f"{source.name}: {source.describe_frames(frame_count)} -> {video_path}")
    return failures.exit_status(succeeded)
