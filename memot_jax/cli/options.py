"""The options that several commands share. Their defaults are the Python interface's."""

import argparse
from pathlib import Path

from memot_jax.core.defaults import DEFAULT_FPS, DEFAULT_MODEL


def path(text: str) -> Path:
    """A shell leaves the ~ in --out=~/tracks as it is."""
    return Path(text).expanduser()


def names(text: str) -> list[str] | None:
    """A list that is typed with commas."""
    return [name.strip() for name in text.split(",") if name.strip()] or None


def add_fps(parser: argparse.ArgumentParser) -> None:
    """Declare --fps."""
    parser.add_argument(
        "--fps", type=float, metavar="F", help=f"the frame rate (default: the source's, or {DEFAULT_FPS:g})"
    )


def add_tracking(parser: argparse.ArgumentParser) -> None:
    """Declare what is tracked, and by what."""
    add = parser.add_argument
    add("--classes", type=names, metavar="A,B", help="track only these: names, or a detections file's numbers")
    add("--detections", type=path, metavar="FILE", help="your own boxes; with sequences, a path within each")
    add_fps(parser)
    add(
        "--model",
        default=DEFAULT_MODEL,
        metavar="NAME|DIR",
        help="a shipped model, an export or a run (default: %(default)s)",
    )
    add("--detector", metavar="DIR", help="a copy of facebook/detr-resnet-50, for a machine that cannot download it")
    add("--precision", choices=("float32", "bfloat16"), help="for pictures (default: the faster, where that is known)")
