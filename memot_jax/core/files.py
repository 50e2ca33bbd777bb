"""Writing files safely: whole or not at all, by one run at a time, and never over an input."""

import contextlib
import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from memot_jax.core.buckets import AnyPath, uploaded
from memot_jax.core.errors import InputError


@contextlib.contextmanager
def atomic_write(path: Path, wait: bool = False) -> Iterator[Path]:
    """Yields a temporary path to write to, which is renamed to `path` if the block ends without an error.

    After an error, `path` is unchanged, and what was written stays in `partial_path(path)`. Missing folders are made.

    Args:
        path: the file to write.
        wait: whether to wait for another run that is writing the same file. Otherwise that raises `InputError`.
    """
    partial = partial_path(path)
    with locked(path, f"another run is writing {path}; wait for it, or give another output", wait):
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())  # Otherwise a power cut could leave the new name on an empty file.
        partial.replace(path)


def write_text(file: AnyPath, text: str) -> None:
    """Writes a text file whole or not at all, locally or in a bucket."""
    with uploaded(file) as local_file, atomic_write(local_file) as partial:
        partial.write_text(text)


def partial_path(path: Path) -> Path:
    """Returns the temporary path that `atomic_write` uses, which is `<stem>.partial<suffix>`."""
    return path.with_suffix(".partial" + path.suffix)


@contextlib.contextmanager
def locked(path: Path, busy_message: str, wait: bool = False) -> Iterator[None]:
    """Reserves `path` for this run while the block lasts. The operating system frees it if the run is killed.

    The lock is a hidden file next to `path`. It is removed afterwards, along with any folder that was made for it
    and is still empty.

    Args:
        path: the file or folder to reserve. It need not exist.
        busy_message: the text of the `InputError` that is raised if another run holds the lock.
        wait: whether to wait for that run instead.
    """
    import filelock  # slow to import, and commands that only read do not need it

    new_folders = [folder for folder in path.parents if not folder.exists()]
    path.parent.mkdir(parents=True, exist_ok=True)
    lock_file = path.with_name(f".{path.name}.lock")
    lock = filelock.FileLock(lock_file, blocking=wait, thread_local=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise InputError(busy_message) from None
    try:
        yield
    finally:
        # Deleting it before the release is safe: filelock opens the file again if it has locked a deleted one.
        # Windows refuses, and there filelock deletes the file itself.
        with contextlib.suppress(OSError):
            lock_file.unlink()
        lock.release()
        with contextlib.suppress(OSError):
            for folder in new_folders:
                folder.rmdir()


def protect_inputs(outputs: Iterable[Path], inputs: Collection[Path], option: str = "--out") -> None:
    """Raises `InputError` if an output, or its temporary file, is one of the inputs.

    `option` is the command-line option that the message tells the user to change.
    """
    input_ids = {_file_id(path) for path in inputs if path.exists()}
    for output in outputs:
        for path in output, partial_path(output):
            if path.exists() and _file_id(path) in input_ids:
                raise InputError(f"{path} is the input, and the result would replace it; give another {option}")


def _file_id(path: Path) -> tuple[int, int]:
    """Returns what all the names of one file have in common, links included."""
    status = path.stat()
    return status.st_dev, status.st_ino
