"""Labelled frames as TFDS records: the schema that the builders share, and random access to the result."""

import abc
import contextlib
import io
import itertools
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from data_pipelines.datasets.footage import LABEL_TYPES, FrameOnDisk, LabelledFrame, labels_digest
from memot_jax.core.arrays import digest
from memot_jax.io.images import read_image


class FrameBuilder(tfds.core.GeneratorBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    """One record a frame, in video order. Images are stored as they came, so TensorFlow is not needed.

    The folder is named by a digest of the labels and of the files' sizes and times, so edited data is
    prepared again. TFDS renames it into place when it is whole.
    """

    VERSION = tfds.core.Version("1.0.0")

    def __init__(self, cache: Path) -> None:
        self.videos = self.read_videos()
        frames = list(itertools.chain.from_iterable(self.videos))
        self.labels_digest = labels_digest(self.videos)
        files = [f"{frame.file.name} {(status := frame.file.stat()).st_size} {status.st_mtime_ns}" for frame in frames]
        name = digest([np.array([self.labels_digest, *files]), np.array([len(frame.ids) for frame in frames])])
        super().__init__(data_dir=cache / name[:16], file_format="array_record")

    @abc.abstractmethod
    def read_videos(self) -> list[list[FrameOnDisk]]:
        """Parse the download."""

    def footage(self) -> "RecordFootage":
        """Prepare the records, unless they are there already, and open them."""
        if not Path(self.data_dir).exists():
            print(f"Preparing {sum(map(len, self.videos)):,} frames in {self.data_dir}", file=sys.stderr)
        if not sys.stderr.isatty():
            tfds.disable_progress_bar()
        with contextlib.redirect_stdout(io.StringIO()):  # TFDS would announce a download, and there is none
            self.download_and_prepare(download_config=tfds.download.DownloadConfig(try_download_gcs=False))
        return RecordFootage(self)

    def _info(self) -> tfds.core.DatasetInfo:
        features = {name: tfds.features.Tensor(shape=(None,), dtype=dtype) for name, dtype in LABEL_TYPES.items()}
        features["image"] = tfds.features.Tensor(shape=(), dtype=np.str_)
        return tfds.core.DatasetInfo(
            builder=self, features=tfds.features.FeaturesDict(features), disable_shuffling=True
        )

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Any]:
        return {"train": self._generate_examples()}

    def _generate_examples(self) -> Iterator[tuple[int, dict[str, Any]]]:
        # TFDS sorts by key, in buckets that divide 128 bits. Counting from 0 would put all in one, and in memory.
        spacing = 2**128 // sum(map(len, self.videos))
        for number, frame in enumerate(itertools.chain.from_iterable(self.videos)):
            yield number * spacing, {"image": frame.file.read_bytes(), **frame.labels()}


class RecordFootage:
    """A builder's prepared records, as `Footage`."""

    def __init__(self, builder: FrameBuilder) -> None:
        # Not through the builder, which could not be sent to the loader's worker processes.
        self._records = tfds.builder_from_directory(builder.data_dir).as_data_source(split="train")
        self._files = [frame.file for video in builder.videos for frame in video]
        self.lengths: Sequence[int] = [len(video) for video in builder.videos]
        self.most_objects = max(len(frame.ids) for video in builder.videos for frame in video)
        self._starts = np.cumsum([0, *self.lengths]).tolist()

    def frame(self, video: int, index: int) -> LabelledFrame:
        """One frame; both numbers count from 0."""
        record = self._records[self._starts[video] + index]
        image = read_image(io.BytesIO(record["image"]), name=self.name(video, index))
        return LabelledFrame(
            image, record["boxes"].reshape(-1, 4), record["ids"], record["classes"], record["visibility"]
        )

    def name(self, video: int, index: int) -> str:
        """That frame's file."""
        return str(self._files[self._starts[video] + index])
