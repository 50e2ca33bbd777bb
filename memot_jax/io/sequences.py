"""MOTChallenge's folder layout, which DanceTrack and SportsMOT also use: img1/, gt/gt.txt and seqinfo.ini."""

import collections
import configparser
import dataclasses
import functools
import itertools
from pathlib import Path
from typing import Self

from memot_jax.core.errors import InputError
from memot_jax.core.limits import check_fps
from memot_jax.io.benchmarks import RULES, rule_for, video_name
from memot_jax.io.classes import read_class_names
from memot_jax.io.footage import Footage
from memot_jax.io.images import list_images
from memot_jax.io.read_options import DEFAULT_OPTIONS, ReadOptions
from memot_jax.io.tables import Table, TableFile, read_ignored_regions


@dataclasses.dataclass(frozen=True)
class Sequence:
    """The folder of one video. Its images, its labels and its seqinfo.ini may each be missing.

    Attributes:
        name: the sequence's name, which selects its benchmark's rule.
        folder: the sequence's folder.
        image_folder: the folder of its frames.
        label_file: its gt.txt.
        length: the number of frames, if seqinfo.ini states it.
        fps: the frame rate, if seqinfo.ini states it.
        size: the frames' (width, height), if seqinfo.ini states it.
    """

    name: str
    folder: Path
    image_folder: Path
    label_file: Path
    length: int | None = None
    fps: float | None = None
    size: tuple[int, int] | None = None

    @classmethod
    def from_folder(cls, folder: Path) -> Self:
        """Returns the sequence in a folder, named after that folder."""
        info_file = folder / "seqinfo.ini"
        try:
            info = _read_info(info_file)
            fps = float(info["framerate"].replace(",", ".")) if "framerate" in info else None
            if fps:
                check_fps(fps)
            width = info.get("imwidth", "")
            height = info.get("imheight", "")
            return cls(
                name=folder.resolve().name if folder.name in ("", "..") else folder.name,
                folder=folder,
                image_folder=folder / info.get("imdir", "img1"),
                label_file=folder / "gt" / "gt.txt",
                length=int(info["seqlength"]) if "seqlength" in info else None,
                fps=fps,
                size=(int(width), int(height)) if width.isdecimal() and height.isdecimal() else None,
            )
        except (configparser.Error, ValueError) as error:
            raise InputError(f"{info_file}: {error}") from error

    @property
    def aliases(self) -> set[str]:
        """The names that select this sequence: its own and, in MOT17, its video's without the detector."""
        return {self.name, video_name(self.name)}

    @property
    def class_names(self) -> tuple[str, ...]:
        """The names in labels.txt, next to the label file. It is not read for a benchmark with classes of its own."""
        names_file = self.label_file.with_name("labels.txt")
        if names_file == self.label_file or rule_for(self.name) != RULES["plain"]:
            return ()
        return read_class_names(names_file)

    def images(self) -> list[Path]:
        """Returns the image files in order. A missing one raises `InputError`, as it would shift all later frames."""
        files = list_images(self.image_folder)
        if not files:
            raise InputError(f"{self.image_folder}: no frames")
        if self.length not in (None, len(files)):
            raise InputError(f"{self.image_folder}: {len(files)} frames, but seqinfo.ini says {self.length}")
        if self.length is None and all(file.stem.isdecimal() for file in files):
            for before, after in itertools.pairwise(files):
                if int(after.stem) != int(before.stem) + 1:
                    raise InputError(f"{self.image_folder}: the numbering jumps from {before.name} to {after.name}")
        return files

    def read(self, path: Path, options: ReadOptions = DEFAULT_OPTIONS) -> TableFile:
        """Reads this sequence's labels or results, in any format."""
        return TableFile.read(path, options=options, footage=self.footage())

    def footage(self) -> Footage:
        """Returns what a reader of tables may need to know about this sequence."""
        find_images = functools.partial(list_images, self.image_folder)
        return Footage(self.name, self.last_frame(), self.class_names, find_images, lambda: self.size)

    def labels(self) -> Table:
        """Reads every row of the label file, including those that the benchmark ignores, and the ignored regions."""
        if not self.label_file.is_file():
            raise InputError(f"{self.label_file}: no such file, so {self.name} has no labels")
        return self.with_ignored_regions(self.read(self.label_file).labels())

    def with_ignored_regions(self, labels: Table) -> Table:
        """Returns the labels with a row for each region in ignore.txt, if there is one next to the label file."""
        path = self.label_file.with_name("ignore.txt")
        if path == self.label_file or not path.is_file():
            return labels
        return labels.merged_with(read_ignored_regions(path, self.last_frame()))

    def last_frame(self) -> int | None:
        """Returns the number of frames, from seqinfo.ini or else from the images, or None if there are neither."""
        return self.length or len(list_images(self.image_folder)) or None


def _read_info(path: Path) -> dict[str, str]:
    """Returns the settings in a seqinfo.ini, by their names in lower case. Its section may have any name, or none."""
    if not path.is_file():
        return {}
    info = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=";#", allow_unnamed_section=True)
    info.read(path, encoding="utf-8-sig")
    sections = sorted(info.sections(), key=lambda section: str(section).strip().lower() == "sequence")  # that one wins
    return {name.replace("_", ""): value.strip('"') for section in sections for name, value in info.items(section)}


def is_sequence(folder: Path) -> bool:
    """Returns whether a folder has any part of a sequence's layout."""
    return any((folder / part).exists() for part in ("seqinfo.ini", "gt/gt.txt", "img1"))


def find_sequences(root: Path, split: str = "") -> list[Sequence]:
    """Returns the sequences at `root`, or one or two levels below it, sorted by name.

    Args:
        root: a sequence, a folder of sequences, or a folder of splits.
        split: in a folder of splits, only those whose names start with this are searched. It is a prefix because
            DanceTrack's training set unpacks as train1 and train2.
    """
    if not root.is_dir():
        raise InputError(f"{root}: no such folder")
    if is_sequence(root):
        return [Sequence.from_folder(root)]
    folders = list(filter(is_sequence, root.glob("*/")))
    if not folders:
        folders = list(filter(is_sequence, root.glob(f"{split}*/*/")))
    for name, count in collections.Counter(folder.name for folder in folders).items():
        if count > 1:
            raise InputError(f"{root}: {count} sequences are named {name}; give one of its subfolders")
    return [Sequence.from_folder(folder) for folder in sorted(folders, key=lambda folder: folder.name)]
