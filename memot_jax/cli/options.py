"""The options that several commands share. Their defaults are those of the Python interface."""

import argparse
import re
from pathlib import Path
from typing import Any, get_args

from memot_jax.core.defaults import DEFAULT_DETECTOR, DEFAULT_FPS, DEFAULT_MODEL, DeviceName
from memot_jax.core.errors import InputError
from memot_jax.core.limits import check_detect_fps
from memot_jax.io.read_options import INPUT_FORMATS, ReadOptions


def path(text: str) -> Path:
    """Parses a local path. It expands ~, which a shell leaves alone in --out=~/tracks, and refuses a URL."""
    if url := re.match(r"[a-zA-Z][a-zA-Z0-9+]+://", text):
        raise argparse.ArgumentTypeError(f"this must be a local path, not {url[0]}...; mount the bucket, and give that")
    return Path(text).expanduser()


def names(text: str) -> list[str] | None:
    """Parses a list that is separated by commas. An empty one gives None."""
    return [name.strip() for name in text.split(",") if name.strip()] or None


def detect_fps(text: str) -> float | str:
    """Parses the detector's rate, which is a number or a word."""
    try:
        rate: float | str = float(text)
    except ValueError:
        rate = text.lower()
    try:
        check_detect_fps(rate)
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error)) from error
    return rate


def output_formats(text: str) -> list[str]:
    """Parses a list of the formats of results."""
    from memot_jax.io.result_paths import BOX_FILES

    formats = names(text.lower())
    if not formats or not set(formats) <= BOX_FILES.keys():
        raise argparse.ArgumentTypeError(f"choose among {', '.join(BOX_FILES)}, not {text!r}")
    return formats


def class_names(text: str) -> dict[int, str]:
    """Parses names for class ids. They count from 0, or on from one that is given its id, as in 1=person,car."""
    names_by_id = {}
    class_id = 0
    for entry in names(text) or ():
        if numbered := re.fullmatch(r"(\d{1,9})\s*=\s*(.+)", entry):
            class_id = int(numbered[1])
        names_by_id[class_id] = numbered[2] if numbered else entry
        class_id += 1
    return names_by_id


def add_fps(parser: argparse.ArgumentParser) -> None:
    """Declares --fps."""
    parser.add_argument(
        "--fps", type=float, metavar="F", help=f"the frame rate (default: the source's, or {DEFAULT_FPS:g})"
    )


def add_reading(parser: argparse.ArgumentParser, with_labels: bool = False) -> None:
    """Declares the options that say how tables are read. `with_labels` is for a command that reads labels too."""
    add = parser.add_argument
    add(
        "--input-format",
        type=str.lower,
        choices=INPUT_FORMATS,
        metavar="NAME",
        help="what a table holds, where it cannot say so itself: mot, xyxy (corners), cxcywh (centres), kitti, "
        "visdrone or yolo; in a folder with several formats, which to read",
    )
    if with_labels:
        add("--labels-format", type=str.lower, choices=INPUT_FORMATS, metavar="NAME", help="the same, for the labels")
    add("--no-checks", action="store_true", help="turn off the checks of the input that rest on a guess")


def read_options(arguments: argparse.Namespace) -> ReadOptions:
    """Returns how results or detections are read."""
    return ReadOptions(arguments.input_format, checks=not arguments.no_checks)


def label_options(arguments: argparse.Namespace) -> ReadOptions:
    """Returns how labels are read. A data set's name in --input-format holds for them too."""
    data_set = arguments.input_format if arguments.input_format in ("kitti", "visdrone") else None
    return ReadOptions(arguments.labels_format or data_set, checks=not arguments.no_checks, flag="--labels-format")


def add_tracking(parser: argparse.ArgumentParser) -> None:
    """Declares the options that say what is tracked, and by which model."""
    add = parser.add_argument
    add("--classes", type=names, metavar="A,B", help="track only these: names, or a detections file's numbers")
    add(
        "--detections",
        type=path,
        metavar="FILE",
        help="your own boxes: a table, or a folder of YOLO files; "
        "with sequences, a path within each; with a folder of videos, a folder of <name>.txt",
    )
    add_fps(parser)
    add(
        "--model",
        default=DEFAULT_MODEL,
        metavar="NAME|DIR",
        help="a shipped model, an export or a run (default: %(default)s)",
    )
    add(
        "--detector",
        metavar="NAME|DIR|FILE.onnx",
        help=f"an exported detector, or another copy of the built-in one (default: {DEFAULT_DETECTOR})",
    )
    add(
        "--detect-fps",
        type=detect_fps,
        metavar="F",
        help="how many times a second the detector runs, or all for every frame "
        "(default: auto, which is about 7.5, and more while objects move fast)",
    )
    add("--no-appearance", action="store_true", help="track from boxes alone, even where there are frames or features")
    add(
        "--precision",
        choices=("float32", "bfloat16"),
        help="of the network that takes images (default: the faster, where that is known)",
    )
    add(
        "--device",
        choices=get_args(DeviceName),
        help="where the models run (default: boxes on the CPU, and images on an accelerator if there is one)",
    )


def tracker_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """Returns the parsed options that are passed to `Tracker` as they are."""
    from memot_jax.detectors.base import open_detector

    if arguments.device == "cpu":
        import jax

        jax.config.update("jax_platforms", "cpu")  # or JAX would still open a GPU, which takes some of its memory
    return {
        "detector": open_detector(arguments.detector, arguments.device),
        "appearance": not arguments.no_appearance,
        "precision": arguments.precision,
        "device": arguments.device,
    }
