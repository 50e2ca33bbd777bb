"""Write one frame with a grid of coordinates, to choose lines and zones by."""

import argparse

from memot_jax.cli import options, regions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the options."""
    add = parser.add_argument
    add("source", metavar="SOURCE", help="a video, a folder of images, a sequence, a camera's number, or a stream")
    add("--out", type=options.path, required=True, metavar="DIR", help="gets <name>-grid.png")
    add_frame(parser)
    regions.add_regions(parser)


def add_frame(parser: argparse.ArgumentParser) -> None:
    """Declares --frame."""
    parser.add_argument("--frame", type=int, default=1, metavar="N", help="the frame to draw on (default: the first)")


def run(arguments: argparse.Namespace) -> None:
    """Writes the picture."""
    from memot_jax.core.terminal import console
    from memot_jax.io.discovery import find_source
    from memot_jax.visualize.grid import draw_grid
    from memot_jax.visualize.regions import draw_regions
    from memot_jax.visualize.stills import check_outputs, read_still, write_still

    shapes = regions.parse_regions(arguments)
    source = find_source(arguments.source)
    path = arguments.out / f"{source.name}-grid.png"
    check_outputs([path], source)
    picture = read_still(source, arguments.frame)
    draw_grid(picture)
    draw_regions(picture, shapes)
    write_still(picture, path)
    console.print(f"{source.name}: {picture.width} x {picture.height} pixels -> {path}")
