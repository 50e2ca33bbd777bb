"""Small scenes as rows with named fields, and the files that hold them."""

from typing import NamedTuple


class Row(NamedTuple):
    """A row of a MOTChallenge file."""

    frame: int
    id: int
    left: float
    top: float
    width: float = 20
    height: float = 50
    score: float = 1
    class_id: int = 1


def walkers(frames=range(1, 61), classes=(1, 1, 1)):
    """Returns the rows of objects that walk right, each in a lane and at a speed of its own. Ids count from 1."""
    return [
        Row(frame, index, left=100 + 40 * index + (3 + index) * frame, top=70 * index, class_id=class_id)
        for frame in frames
        for index, class_id in enumerate(classes, 1)
    ]


def write_rows(path, rows, header="", separator=","):
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = [separator.join(map(str, row)) for row in rows]
    path.write_text("".join(f"{line}\n" for line in ([header] if header else []) + lines))
    return path


def errors(report):
    """Returns the false positives, misses and switches of all sequences in `memot evaluate --json`."""
    return tuple(report["combined"][field] for field in ("CLR_FP", "CLR_FN", "IDSW"))
