"""Copy a run of a sequence's frames, with their label rows, as a sequence of its own."""

import argparse
import shutil
from pathlib import Path

from memot_jax.io.sequences import Sequence


def write_excerpt(sequence: Sequence, folder: Path, first: int, frames: int) -> None:
    """Frame `first` becomes frame 1. Distractor rows are kept, so the benchmark's rule still applies."""
    files = sequence.images()[first - 1 : first - 1 + frames]
    labels = sequence.labels().between(first, first + len(files) - 1)
    for part in "img1", "gt":
        (folder / part).mkdir(parents=True)
    for number, file in enumerate(files, 1):
        shutil.copyfile(file, folder / "img1" / f"{number:06d}{file.suffix}")
    columns = labels.frames, labels.ids, labels.boxes, labels.scores, labels.classes, labels.visibility
    rows = (
        f"{frame - first + 1},{identity},{x1:g},{y1:g},{x2 - x1:g},{y2 - y1:g},{mark:g},{kind},{visibility:g}\n"
        for frame, identity, (x1, y1, x2, y2), mark, kind, visibility in zip(*columns, strict=True)
    )
    (folder / "gt" / "gt.txt").write_text("".join(rows))
    (folder / "seqinfo.ini").write_text(f"[Sequence]\nframeRate={sequence.fps or 30:g}\nseqLength={len(files)}\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sequence", type=Path)
    parser.add_argument("out", type=Path, help="a new folder; start its name as the sequence's does")
    parser.add_argument("--first", type=int, default=1)
    parser.add_argument("--frames", type=int, default=30)
    arguments = parser.parse_args()
    write_excerpt(Sequence.at(arguments.sequence), arguments.out, arguments.first, arguments.frames)
