"""Labelled frames as TFDS records: the base class of the builders, and random access to what they prepare."""

import abc
import contextlib
import io
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds
from rich import filesize

from data_pipelines.datasets.videos import LABEL_DTYPES, FrameOnDisk, LabelledFrame, labels_digest
from memot_jax.core.arrays import digest
from memot_jax.core.terminal import console
from memot_jax.io.images import read_image

_KEY_RANGE = 2**128  # of the keys by which TFDS sorts records


class RecordVideos:
    """An `ImageSource` that reads prepared records.

    It keeps no reference to their builder, which could not be pickled for the data loader's worker processes.
    """

    def __init__(self, folder: Path, videos: list[list[FrameOnDisk]]) -> None:
        self.lengths = [len(video) for video in videos]
        self.max_objects = max(len(frame.ids) for video in videos for frame in video)
        self._records = tfds.builder_from_directory(folder).as_data_source(split="train")
        self._files = [frame.file for video in videos for frame in video]
        self._first_records = np.cumsum([0, *self.lengths]).tolist()

    def frame(self, video: int, index: int) -> LabelledFrame:
        """Reads and decodes a frame. Both numbers count from 0."""
        record = self._records[self._first_records[video] + index]
        return LabelledFrame(
            image=read_image(io.BytesIO(record["image"]), name=self.frame_name(video, index)),
            boxes=record["boxes"].reshape(-1, 4),
            ids=record["ids"],
            classes=record["classes"],
            visibility=record["visibility"],
        )

    def frame_name(self, video: int, index: int) -> str:
        """Returns the path of the image file that a frame was copied from."""
        return str(self._files[self._first_records[video] + index])


class FrameBuilder(tfds.core.GeneratorBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    """Writes one record for each frame, in video order. Images are stored undecoded, so TensorFlow is not needed.

    The records' folder under `cache` is named by a hash of the labels and of the image files' sizes and times, so
    edited data is prepared again. TFDS renames the folder into place when it is complete.
    """

    VERSION = tfds.core.Version("1.0.0")

    def __init__(self, cache: Path) -> None:
        self._cache = cache
        self._videos = self.read_videos()
        self._frames = [frame for video in self._videos for frame in video]
        self.labels_digest = labels_digest(self._videos)
        self._folder = cache / self._folder_name()
        super().__init__(data_dir=self._folder, file_format="array_record")

    @abc.abstractmethod
    def read_videos(self) -> list[list[FrameOnDisk]]:
        """Returns the frames of each video of the data set."""

    def open_records(self) -> RecordVideos:
        """Opens the records, after preparing them if no earlier run has."""
        if not Path(self.data_dir).exists():
            console.print(f"Preparing {len(self._frames):,} frames in {self.data_dir}")
            self._report_older_copies()
        if not sys.stderr.isatty():
            tfds.disable_progress_bar()
        with contextlib.redirect_stdout(io.StringIO()):  # TFDS would announce a download, and there is none
            self.download_and_prepare(download_config=tfds.download.DownloadConfig(try_download_gcs=False))
        return RecordVideos(Path(self.data_dir), self._videos)

    def _folder_name(self) -> str:
        stamps = []
        for frame in self._frames:
            status = frame.file.stat()
            stamps.append(f"{frame.file.name} {status.st_size} {status.st_mtime_ns}")
        object_counts = [len(frame.ids) for frame in self._frames]
        return digest([np.array([self.labels_digest, *stamps]), np.array(object_counts)])[:16]

    def _report_older_copies(self) -> None:
        """Prints where this builder's other records are. Each set is as large as its images, and none is deleted."""
        folders = sorted(path.parent for path in self._cache.glob(f"*/{self.name}") if path.parent != self._folder)
        if folders:
            copies = ", ".join(f"{folder} ({filesize.decimal(_size_on_disk(folder))})" for folder in folders)
            console.print(f"These older copies may be deleted, unless another run still uses them: {copies}")

    def _info(self) -> tfds.core.DatasetInfo:
        features = {name: tfds.features.Tensor(shape=(None,), dtype=dtype) for name, dtype in LABEL_DTYPES.items()}
        features["image"] = tfds.features.Tensor(shape=(), dtype=np.str_)
        return tfds.core.DatasetInfo(
            builder=self, features=tfds.features.FeaturesDict(features), disable_shuffling=True
        )

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Any]:
        return {"train": self._generate_examples()}

    def _generate_examples(self) -> Iterator[tuple[int, dict[str, Any]]]:
        # TFDS sorts one bucket of keys at a time, in memory. Keys that counted from 0 would all fall in the first.
        key_spacing = _KEY_RANGE // len(self._frames)
        for index, frame in enumerate(self._frames):
            yield index * key_spacing, {"image": frame.file.read_bytes(), **frame.labels()}


def _size_on_disk(folder: Path) -> int:
    size = 0
    for parent, _, names in folder.walk():
        for name in names:
            with contextlib.suppress(FileNotFoundError):  # another run may be preparing these records
                size += (parent / name).stat().st_size
    return size
