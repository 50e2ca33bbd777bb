"""Track the objects in a video, a folder of images, a sequence, a folder of sequences, or a file of detections."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    add = parser.add_argument
    add("source", type=_path, metavar="SOURCE")
    add("--out", type=_path, required=True, metavar="DIR", help="gets <name>.txt, in MOTChallenge format")
    add("--video", action="store_true", help="also write <name>.mp4, with ids and trails")
    add("--classes", metavar="A,B", help="track only these: COCO's names, or a detections file's numbers")
    add("--detections", type=_path, metavar="FILE", help="your own boxes; with sequences, a path within each")
    add("--fps", type=float, metavar="F", help="the frame rate (default: the source's, or else 30)")
    add("--model", metavar="NAME|DIR", help="a shipped model, an export or a training run (default: mmtt-plus)")
    add("--detector", metavar="DIR", help="a copy of facebook/detr-resnet-50, for a machine that cannot download it")
    add("--precision", choices=("float32", "bfloat16"), help="for pictures (default: the faster, where that is known)")


def run(arguments: argparse.Namespace) -> None:
    """Run the command."""
    from data_pipelines.sources import find_sources
    from memot_jax.tracking.results import check_outputs, write_results
    from memot_jax.tracking.video import tracker_for
    from memot_jax.weights.loading import DEFAULT_MODEL, load

    sources = find_sources(arguments.source, arguments.fps, arguments.detections)
    check_outputs(sources, arguments.out, arguments.video)
    model = load(arguments.model or DEFAULT_MODEL)
    names = [
        name.strip().lower() if not model.model.classes else name.strip()
        for name in (arguments.classes or "").split(",")
    ]

    trackers = []
    for source in sources:
        classes = [int(n) if source.detections and n.isdecimal() else n for n in names if n]
        trackers.append(
            tracker_for(source, model, classes or None, detector=arguments.detector, precision=arguments.precision)
        )
    write_results(sources, trackers, arguments.out, arguments.video)


def _path(text: str) -> Path:
    return Path(text).expanduser()
