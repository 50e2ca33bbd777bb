"""Draws the attention that a MeMOT track pays to its memory in one frame, above the track's past crops."""

import argparse

from memot_jax.cli import options
from memot_jax.core.errors import InputError
from memot_jax.core.files import atomic_write


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's options."""
    add = parser.add_argument
    add("source", metavar="SOURCE", help="a video, a folder of images, or a sequence")
    add("--model", required=True, metavar="NAME|DIR", help="a MeMOT: a shipped model, an export or a training run")
    add("--track", type=int, required=True, metavar="ID", help="the track's id, as `memot track` gives it")
    add("--frame", type=int, required=True, metavar="N", help="the frame's number, from 1")
    add("--out", type=options.path, required=True, metavar="DIR", help="the folder for <name>-track<ID>-frame<N>.png")


def run(arguments: argparse.Namespace) -> None:
    """Writes the figure, and prints its path."""
    from memot_jax.io.discovery import find_source
    from memot_jax.pipeline.attention import replay_attention
    from memot_jax.visualize.attention import draw_attention
    from memot_jax.weights.loading import load

    source = find_source(arguments.source)
    if not source.has_images:
        raise InputError(f"{arguments.source}: give a video, a folder of images or a sequence")
    path = arguments.out / f"{source.name}-track{arguments.track}-frame{arguments.frame}.png"
    if source.images and path.parent.resolve() == source.images[0].parent.resolve():
        raise InputError(f"the figure would become one of the frames in {path.parent}; give another --out")

    crops, weights = replay_attention(source, load(arguments.model), arguments.track, arguments.frame)
    figure = draw_attention(arguments.track, crops, weights)
    with atomic_write(path) as partial:
        figure.save(partial)
    print(path)
