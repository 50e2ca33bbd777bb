"""The names of result files, and finding a sequence's results in a folder whatever their format."""

import dataclasses
from collections.abc import Collection
from pathlib import Path
from typing import Literal

from memot_jax.io.read_options import DEFAULT_OPTIONS, ReadOptions
from memot_jax.io.readers.yolo import is_yolo_folder

# Where `memot track` writes the boxes in each format. Those that say the most come first.
BOX_FILES = {
    "csv": "{name}.csv",
    "json": "{name}.json",
    "mot": "{name}.txt",
    "kitti": "kitti/{name}.txt",  # TrackEval wants <name>.txt for both MOTChallenge and KITTI
    "cvat": "{name}.zip",
}
# Where it writes a row for each track.
TRACK_FILES: dict[Literal["csv", "json"], str] = {"csv": "{name}.tracks.csv", "json": "{name}.tracks.json"}

_OTHER_TOOLS_FILES = ("{name}.tsv", "{name}.jsonl", "{name}.xml")
_SAME_RUN_SECONDS = 2  # files that were written closer together than this hold the same tracks


@dataclasses.dataclass(frozen=True)
class ResultFiles:
    """Where one source's results go.

    Attributes:
        folder: the folder of all results.
        name: the source's name.
        formats: some of the keys of `BOX_FILES`.
        with_video: whether a drawn video is written too.
    """

    folder: Path
    name: str
    formats: Collection[str] = ("mot",)
    with_video: bool = False

    @property
    def box_tables(self) -> dict[str, Path]:
        """The file with a row for each box, by format."""
        return {name: self._path(pattern) for name, pattern in BOX_FILES.items() if name in self.formats}

    @property
    def track_tables(self) -> dict[Literal["csv", "json"], Path]:
        """The file with a row for each track, by format, in those formats that have one."""
        return {name: self._path(pattern) for name, pattern in TRACK_FILES.items() if name in self.formats}

    @property
    def tables(self) -> list[Path]:
        """Both kinds of table."""
        return [*self.box_tables.values(), *self.track_tables.values()]

    @property
    def video(self) -> Path | None:
        """The drawn video, if there is one."""
        return self._path("{name}.mp4") if self.with_video else None

    @property
    def paths(self) -> list[Path]:
        """All the files that are written."""
        return [path for path in (*self.tables, self.video) if path]

    def _path(self, pattern: str) -> Path:
        return self.folder / pattern.format(name=self.name)


def find_results(folder: Path, name: str, options: ReadOptions = DEFAULT_OPTIONS) -> Path | None:
    """Returns the file in a folder that holds a sequence's boxes, or None if there is none.

    Of several, it is the one in the format that `options` names. Otherwise it is the latest run's, so that a file
    which an earlier run left in another format is not read by mistake. A subfolder `<name>` of YOLO files comes last.
    """
    paths = [folder / pattern.format(name=name) for pattern in (*BOX_FILES.values(), *_OTHER_TOOLS_FILES)]
    files = [path for path in paths if path.is_file()]
    if options.format in BOX_FILES:
        chosen = folder / BOX_FILES[options.format].format(name=name)
        if chosen in files:
            return chosen
    if (folder / name).is_dir() and (options.format == "yolo" or (not files and is_yolo_folder(folder / name))):
        return folder / name
    if not files:
        return None
    latest = max(file.stat().st_mtime for file in files)
    return next(file for file in files if file.stat().st_mtime >= latest - _SAME_RUN_SECONDS)


def result_names(folder: Path) -> list[str]:
    """Returns the sorted names of the sequences that have a finished file of boxes in a folder."""
    patterns = [pattern.format(name="*") for pattern in (*BOX_FILES.values(), *_OTHER_TOOLS_FILES)]
    names = {file.stem for pattern in patterns for file in folder.glob(pattern) if file.is_file()}
    return sorted(name for name in names if not name.startswith(".") and not name.endswith((".tracks", ".partial")))
