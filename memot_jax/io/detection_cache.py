"""A detector's outputs kept on disk, so that training, tuning and experiments run it only once on each image."""

import hashlib
from collections.abc import Callable, Hashable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from memot_jax.core.errors import InputError
from memot_jax.core.files import atomic_write
from memot_jax.core.terminal import console, progress_bar


class ImageKey(NamedTuple):
    """Identifies an image file in a cache. It changes when the file does."""

    name: str
    size: int
    modified_ns: int

    @classmethod
    def of(cls, file: Path) -> Self:
        """Returns the key of this file as it is now."""
        status = file.stat()
        return cls(file.name, status.st_size, status.st_mtime_ns)


class DetectionCache:
    """Holds named arrays for each frame of one video, with a file for each frame. Several runs may share it.

    A frame is identified by a key with a stable `repr`, such as an `ImageKey` or a frame number.

    Args:
        root: the folder that holds the caches of all videos.
        video_name: the start of this cache's folder name.
        settings: everything else that the outputs depend on, such as the detector's name and classes. Other settings
            get another folder.
    """

    def __init__(self, root: Path, video_name: str, settings: object) -> None:
        self.folder = root.expanduser() / f"{video_name}-{_short_hash(settings)}"

    def __contains__(self, key: Hashable) -> bool:
        return self._path(key).exists()

    def read(self, key: Hashable) -> dict[str, np.ndarray]:
        """Returns the arrays that were written for this frame."""
        path = self._path(key)
        try:
            record = np.load(path)
        except (ValueError, EOFError) as error:
            raise InputError(f"{path}: damaged; delete it, and it is made again") from error
        return {name: record[name] for name in record.dtype.names}

    def write(self, key: Hashable, arrays: Mapping[str, np.ndarray]) -> None:
        """Saves a frame's arrays as one structured record, which loads faster than an .npz file."""
        dtype = [(name, array.dtype, array.shape) for name, array in arrays.items()]
        record = np.array(tuple(arrays.values()), dtype)
        with atomic_write(self._path(key), wait=True) as partial:
            np.save(partial, record)

    def fill[Key: Hashable](
        self, keys: Iterable[Key], detect: Callable[[Key], Mapping[str, np.ndarray]], threads: int = 1
    ) -> None:
        """Calls `detect` for each frame that is not in the cache yet, on `threads` threads, and saves the result."""
        missing = [key for key in keys if key not in self]
        if not missing:
            return
        console.print(f"Detecting in {len(missing):,} frames; later runs will reuse {self.folder}")
        with progress_bar() as bar, ThreadPoolExecutor(threads) as pool:
            try:
                writes = pool.map(lambda key: self.write(key, detect(key)), missing)
                list(bar.track(writes, len(missing), description="detecting"))
            finally:
                pool.shutdown(cancel_futures=True)

    def _path(self, key: Hashable) -> Path:
        return self.folder / f"{_short_hash(key)}.npy"


def _short_hash(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]
