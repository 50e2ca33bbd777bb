"""The options that give lines and zones, for the commands that count or draw them."""

import argparse
import itertools
import re
from collections.abc import Sequence

from memot_jax.core.errors import InputError
from memot_jax.counting import CountingOptions, Line, Zone
from memot_jax.counting.options import DEFAULT_MARGIN, DEFAULT_MAX_GAP
from memot_jax.counting.regions import Region

_SHAPES = {"line": "[NAME=]x1,y1,x2,y2", "zone": "[NAME=]x1,y1,x2,y2,x3,y3,..."}
_COORDINATES = re.compile(r"(?!--)(.*=)?[-+.\d\se]+(,[-+.\d\se]*)+")


def add_regions(parser: argparse.ArgumentParser) -> None:
    """Declares --line and --zone."""
    meanings = {
        "line": "a line to count across; in is to the left, as seen from its first point towards its second",
        "zone": "a polygon to count entries, occupancy and dwell times in",
    }
    for kind, meaning in meanings.items():
        parser.add_argument(f"--{kind}", action="append", metavar=_SHAPES[kind], help=f"{meaning} (may be repeated)")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares --line and --zone, and the settings of counting."""
    add_regions(parser)
    parser.add_argument(
        "--margin",
        type=float,
        default=DEFAULT_MARGIN,
        metavar="M",
        help="how far an object must go beyond a line, or out of a zone, in box sizes (default: %(default)g)",
    )
    parser.add_argument(
        "--max-gap",
        type=float,
        default=DEFAULT_MAX_GAP,
        metavar="S",
        help="the longest gap in a track that is counted across, in seconds (default: %(default)g)",
    )


def attach_values(words: Sequence[str]) -> list[str]:
    """Rewrites `--line A B` as `--line=A --line=B`, and likewise --zone.

    So one option takes several values without swallowing a path that follows, and a value may start with a minus.
    """
    rewritten: list[str] = []
    option = None
    for word in words:
        if option and _COORDINATES.fullmatch(word):
            if rewritten[-1] == option:
                rewritten.pop()
            rewritten.append(f"{option}={word}")
        else:
            option = word if word in ("--line", "--zone") else None
            rewritten.append(word)
    return rewritten


def parse_regions(arguments: argparse.Namespace) -> list[Region]:
    """Returns the lines and then the zones. Those with no name are called line1, line2, zone1 and so on."""
    texts = {kind: getattr(arguments, kind) or [] for kind in _SHAPES}
    taken = {text.rpartition("=")[0].strip() for text in itertools.chain(*texts.values())}
    regions = []
    for kind in _SHAPES:
        free_names = (name for number in itertools.count(1) if (name := f"{kind}{number}") not in taken)
        for text in texts[kind]:
            name = text.rpartition("=")[0].strip() or next(free_names)
            regions.append(_parse_region(kind, name, text))
    return regions


def counting_options(arguments: argparse.Namespace) -> CountingOptions | None:
    """Returns what to count, or None if there is no line or zone."""
    regions = parse_regions(arguments)
    return CountingOptions(regions, arguments.margin, arguments.max_gap) if regions else None


def _parse_region(kind: str, name: str, text: str) -> Region:
    try:
        numbers = map(float, text.rpartition("=")[2].split(","))
        points = list(itertools.batched(numbers, 2, strict=True))
    except ValueError:
        points = []
    if kind == "line" and len(points) == 2:
        return Line(name, *points)
    if kind == "zone" and len(points) > 2:
        return Zone(name, points)
    raise InputError(f"--{kind} takes {_SHAPES[kind]}, not {text!r}")
