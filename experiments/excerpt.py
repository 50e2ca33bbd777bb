"""Copies some consecutive frames of a sequence, with their labels, into a new sequence."""

import argparse
import shutil
from pathlib import Path

from memot_jax.core.defaults import DEFAULT_FPS
from memot_jax.io.sequences import Sequence


def write_excerpt(sequence: Sequence, folder: Path, first: int, frames: int) -> None:
    """Writes up to `frames` frames, of which `first` becomes frame 1.

    Distractor rows are kept, so that the benchmark's rule still applies.
    """
    offset = first - 1
    files = sequence.images()[offset : offset + frames]
    labels = sequence.labels().between(first, offset + len(files))

    (folder / "img1").mkdir(parents=True)
    for number, file in enumerate(files, 1):
        shutil.copyfile(file, folder / "img1" / f"{number:06d}{file.suffix}")

    lines = []
    for row, (x1, y1, x2, y2) in enumerate(labels.boxes):
        box = f"{x1:g},{y1:g},{x2 - x1:g},{y2 - y1:g}"
        attributes = f"{labels.scores[row]:g},{labels.classes[row]},{labels.visibility[row]:g}"
        lines.append(f"{labels.frames[row] - offset},{labels.ids[row]},{box},{attributes}\n")
    (folder / "gt").mkdir()
    (folder / "gt" / "gt.txt").write_text("".join(lines))

    fps = sequence.fps or DEFAULT_FPS
    (folder / "seqinfo.ini").write_text(f"[Sequence]\nframeRate={fps:g}\nseqLength={len(files)}\n")


def main() -> None:
    """Writes the excerpt that the command line describes."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sequence", type=Path)
    parser.add_argument("out", type=Path, help="a new folder; start its name like the sequence's, to keep its rule")
    parser.add_argument("--first", type=int, default=1, help="the first frame to copy, from 1")
    parser.add_argument("--frames", type=int, default=30, help="the number of frames to copy")
    arguments = parser.parse_args()
    write_excerpt(Sequence.from_folder(arguments.sequence), arguments.out, arguments.first, arguments.frames)


if __name__ == "__main__":
    main()
