"""Draw what one of MeMOT's tracks recalls in a frame: its past crops, under their attention weights."""

import argparse

from memot_jax.cli import options
from memot_jax.core.errors import InputError
from memot_jax.core.files import atomic_write


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    add = parser.add_argument
    add("source", metavar="SOURCE", help="a video, a folder of images, or a sequence")
    add("--model", required=True, metavar="NAME|DIR", help="a MeMOT: shipped, an export or a training run")
    add("--track", type=int, required=True, metavar="ID", help="as `memot track` numbers it")
    add("--frame", type=int, required=True, metavar="N", help="from 1")
    add("--out", type=options.path, required=True, metavar="DIR", help="gets <name>-track<ID>-frame<N>.png")


def run(arguments: argparse.Namespace) -> None:
    """Run the command."""
    from memot_jax.io.sources import find_source
    from memot_jax.pipeline.attention import recall
    from memot_jax.visualize.attention import draw
    from memot_jax.weights.loading import load

    source = find_source(arguments.source)
    if not source.has_images:
        raise InputError(f"{arguments.source}: give a video, a folder of images or a sequence")
    path = arguments.out / f"{source.name}-track{arguments.track}-frame{arguments.frame}.png"
    if source.images and path.parent.resolve() == source.images[0].parent.resolve():
        raise InputError(f"the figure would become one of the frames in {path.parent}; give another --out")
    figure = draw(arguments.track, *recall(source, load(arguments.model), arguments.track, arguments.frame))
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as partial:
        figure.save(partial)
    print(path)
