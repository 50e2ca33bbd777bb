"""Writing a file whole or not at all."""

import contextlib
import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from data_pipelines.errors import InputError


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


def spare_inputs(outputs: Iterable[Path], inputs: Collection[Path], option: str = "--out") -> None:
    """Refuse outputs that would replace an input, under either of their names."""
    for path in (name for output in outputs for name in (output, partial_name(output))):
        if path.exists() and any(given.exists() and path.samefile(given) for given in inputs):
            raise InputError(f"{path} is the input, and the result would replace it; give another {option}")


def partial_name(path: Path) -> Path:
    """Where `replacing` writes."""
    return path.with_suffix(".partial" + path.suffix)
