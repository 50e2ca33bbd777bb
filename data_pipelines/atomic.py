"""Writing a file whole or not at all."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A name to write to, which becomes `path` if the block ends without an error.

    After an error `path` is as it was, and what was written stays in `<stem>.partial<suffix>`.
    """
    partial = partial_name(path)
    yield partial
    with partial.open("rb+") as file:
        os.fsync(file.fileno())  # or a power cut could leave the new name on an empty file
    partial.replace(path)


def partial_name(path: Path) -> Path:
    """Where `replacing` writes."""
    return path.with_suffix(".partial" + path.suffix)
