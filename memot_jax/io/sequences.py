"""MOTChallenge's folder layout, which DanceTrack and SportsMOT share: img1/, gt/gt.txt and seqinfo.ini."""

import collections
import configparser
import dataclasses
import itertools
from pathlib import Path

from memot_jax.core.errors import InputError
from memot_jax.core.limits import check_fps
from memot_jax.io.benchmarks import RULES, rule_for, video_name
from memot_jax.io.classes import read_class_names
from memot_jax.io.images import list_images
from memot_jax.io.tables import Table, read_table


@dataclasses.dataclass(frozen=True)
class Sequence:
    """One video's folder. Any of its three parts may be missing."""

    name: str
    folder: Path
    image_folder: Path
    label_file: Path
    length: int | None = None  # as seqinfo.ini states it
    fps: float | None = None

    @classmethod
    def at(cls, folder: Path) -> "Sequence":
        """The sequence in this folder, which gives it its name."""
        path, info = folder / "seqinfo.ini", configparser.ConfigParser(interpolation=None)
        try:
            info.read(path, encoding="utf-8-sig")
            if fps := info.getfloat("Sequence", "frameRate", fallback=None):
                check_fps(fps)
            return cls(
                name=folder.name if folder.name not in ("", "..") else folder.resolve().name,
                folder=folder,
                image_folder=folder / info.get("Sequence", "imDir", fallback="img1"),
                label_file=folder / "gt" / "gt.txt",
                length=info.getint("Sequence", "seqLength", fallback=None),
                fps=fps,
            )
        except (configparser.Error, ValueError) as error:
            raise InputError(f"{path}: {error}") from error

    @property
    def aliases(self) -> set[str]:
        """The names that select it: its own, and the one that MOT17's three copies share."""
        return {self.name, video_name(self.name)}

    @property
    def class_names(self) -> tuple[str, ...]:
        """Those of labels.txt beside the labels. A benchmark's rule knows its own."""
        path = self.label_file.with_name("labels.txt")
        return read_class_names(path) if path != self.label_file and rule_for(self.name) == RULES["plain"] else ()

    def images(self) -> list[Path]:
        """The frames in order. A missing one would shift every later frame's number, so it is refused."""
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

    def labels(self) -> Table:
        """Every row of gt.txt."""
        if not self.label_file.is_file():
            raise InputError(f"{self.label_file}: no such file, so {self.name} has no labels")
        return read_table(self.label_file, self.last_frame())

    def last_frame(self) -> int | None:
        """The number of frames, if anything tells it."""
        return self.length or len(list_images(self.image_folder)) or None


def is_sequence(folder: Path) -> bool:
    """Whether a folder has any part of the layout."""
    return any((folder / part).exists() for part in ("seqinfo.ini", "gt/gt.txt", "img1"))


def find_sequences(root: Path, split: str = "") -> list[Sequence]:
    """The sequences at `root` or up to two folders below it, by name.

    Where they lie in subfolders, only those whose names start with `split` are read: DanceTrack unpacks
    its training set as train1 and train2.
    """
    if not root.is_dir():
        raise InputError(f"{root}: no such folder")
    if is_sequence(root):
        return [Sequence.at(root)]
    folders = [f for f in root.glob("*/") if is_sequence(f)] or [f for f in root.glob(f"{split}*/*/") if is_sequence(f)]
    for name, count in collections.Counter(folder.name for folder in folders).items():
        if count > 1:
            raise InputError(f"{root}: {count} sequences are named {name}; give one of its subfolders")
    return [Sequence.at(folder) for folder in sorted(folders, key=lambda folder: folder.name)]
