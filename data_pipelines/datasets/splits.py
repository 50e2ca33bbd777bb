"""Which frames of which sequences a config of MeMOT trains and validates on."""

import collections
import dataclasses
import functools
from collections.abc import Collection
from pathlib import Path

import numpy as np

from data_pipelines.images.config import DataConfig
from data_pipelines.spans import frames_in_span
from memot_jax.core.errors import InputError, warn_input
from memot_jax.io.benchmarks import video_name
from memot_jax.io.images import list_images
from memot_jax.io.sequences import Sequence, find_sequences
from memot_jax.io.tables import Table


@dataclasses.dataclass(frozen=True)
class Excerpt:
    """Evenly spaced frames of a sequence.

    Attributes:
        sequence: the sequence that they are from.
        images: their image files, by frame number.
        labels: every label row of those frames.
    """

    sequence: Sequence
    images: dict[int, Path]
    labels: Table

    def only(self, frames: range) -> Excerpt:
        """Returns the excerpt without the frames whose numbers are not among these."""
        images = {number: self.images[number] for number in frames}
        return Excerpt(self.sequence, images, self.labels[np.isin(self.labels.frames, frames)])


@dataclasses.dataclass(frozen=True)
class Splits:
    """The frames to train on, and those to validate on."""

    training: list[Excerpt]
    validation: list[Excerpt]

    def overlap(self) -> bool:
        """Returns whether any image file is in both splits."""
        validation_files = {file.resolve() for excerpt in self.validation for file in excerpt.images.values()}
        if not validation_files:
            return False
        return any(file.resolve() in validation_files for excerpt in self.training for file in excerpt.images.values())


def read_splits(config: DataConfig, validate: bool) -> Splits:
    """Reads and checks a config's sequences, and warns of those that it excludes.

    The validation split is empty unless `validate` is true.
    """
    reader = _Reader()
    training = reader.excerpts(config.root, config.split, config.span, config.exclude, setting="root")
    known_names = {name for sequence in reader.sequences(config.root, config.split) for name in sequence.aliases}
    for name in config.exclude:
        if name not in known_names:
            raise InputError(f"{config.root}: no video named {name} to exclude")

    validation = []
    if validate:
        validation = reader.excerpts(
            config.validation_root or config.root,
            config.validation_split,
            config.validation_span,
            config.exclude + config.validation_exclude,
            setting="validation_root",
        )
    if config.exclude:
        warn_input(f"config.data.exclude leaves out {', '.join(config.exclude)}")
    return Splits(training, validation)


def excerpts(
    root: str, split: str = "", span: tuple[float, float] = (0, 1), exclude: Collection[str] = ()
) -> list[Excerpt]:
    """Returns a span of each video under `root`. A video that MOT17 holds three times is returned once.

    Args:
        root: a sequence, or a folder of them.
        split: if the sequences are in subfolders, only those whose names start with this are read.
        span: the part of each video, as fractions of its length.
        exclude: the names of videos to leave out.
    """
    return _Reader().excerpts(root, split, span, exclude, setting="root")


class _Reader:
    """Lists each folder and parses each label file once, although training and validation usually both need them."""

    def __init__(self) -> None:
        self.sequences = functools.cache(_find_sequences)
        self._images = functools.cache(_image_files)
        self._labels = functools.cache(Sequence.labels)

    def excerpts(
        self, root: str, split: str, span: tuple[float, float], exclude: Collection[str], setting: str
    ) -> list[Excerpt]:
        """Does the work of the function `excerpts`. An error tells the user to change `config.data.<setting>`."""
        start, stop = span
        if not 0 <= start < stop <= 1:
            raise InputError(f"a span is two rising fractions of a video, such as 0,0.5; not {span}")
        copies = collections.defaultdict(list)
        for sequence in self.sequences(root, split):
            if sequence.aliases.isdisjoint(exclude):
                copies[video_name(sequence.name)].append(sequence)
        if not copies:
            where = f"'{root}' or its {split}/" if split else f"'{root}'"
            raise InputError(f"no sequences in {where}; give the data set's folder in --config.data.{setting}=DIR")

        chosen = {name: self._last_with_images(sequences) for name, sequences in copies.items()}
        without_images = sorted(name for name, sequence in chosen.items() if sequence is None)
        if without_images:
            raise InputError(
                f"{root}: no frames for {', '.join(without_images)}; to go without them, "
                f"add --config.data.exclude={','.join([*exclude, *without_images])}"
            )
        return [self._excerpt(sequence, span) for sequence in chosen.values() if sequence]

    def _last_with_images(self, copies: list[Sequence]) -> Sequence | None:
        return next((copy for copy in reversed(copies) if self._images(copy)), None)

    def _excerpt(self, sequence: Sequence, span: tuple[float, float]) -> Excerpt:
        files = self._images(sequence)
        frames = frames_in_span(span, len(files))
        if not frames:
            raise InputError(f"{sequence.name}: the span {span} of its {len(files)} frames holds none")
        # A sequence that does not know its length would list its images again to check the labels.
        labels = self._labels(dataclasses.replace(sequence, length=len(files)))
        images = {number: files[number - 1] for number in frames}
        return Excerpt(sequence, images, labels.between(frames[0], frames[-1]))


def _find_sequences(root: str, split: str) -> list[Sequence]:
    folder = Path(root).expanduser()
    return find_sequences(folder, split) if root and folder.is_dir() else []


def _image_files(sequence: Sequence) -> list[Path]:
    """Returns a sequence's image files. Having none is not an error here, but missing only some is."""
    try:
        return sequence.images()
    except InputError:
        if list_images(sequence.image_folder):
            raise
        return []
