"""`Columns`: a table's values by name, as every reader returns them, with each row's place in its file."""

import bisect
import dataclasses
import zipfile
from pathlib import Path
from typing import IO, NamedTuple, Self, cast

import numpy as np

from memot_jax.core.errors import InputError
from memot_jax.core.limits import check_table_size
from memot_jax.io.read_options import InputFormat

type FilePath = Path | zipfile.Path  # on disk, or within an archive

NO_ID = -1
STATUSES = ("detected", "predicted", "interpolated")  # a column "status" holds indices into this


def open_text(path: FilePath) -> IO[str]:
    """Opens a table as UTF-8 text, unless it is past the limit on size."""
    check_size(path)
    return path.open("r", encoding="utf-8-sig", errors="replace")


def beside(path: FilePath, name: str) -> FilePath:
    """Returns the path with this name in the same folder, on disk or within the archive."""
    return cast("FilePath", path.parent) / name


def check_size(path: FilePath) -> None:
    """Raises `InputError` if a table is past the limit on size. In an archive, its unpacked size counts."""
    check_table_size(path, path.stat().st_size if isinstance(path, Path) else path.root.getinfo(path.at).file_size)


class Places(NamedTuple):
    """Turns the number of a line or a record into words for a message.

    Attributes:
        path: the file, or the folder of files.
        unit: what the numbers count.
        file_names: in a folder, the files. The numbers then run on from one file to the next.
        file_starts: for each of those, the number of lines in the files before it.
    """

    path: str
    unit: str = "row"
    file_names: tuple[str, ...] = ()
    file_starts: tuple[int, ...] = ()

    def describe(self, number: int) -> str:
        """Returns the file and the row, to start a message with."""
        if not self.file_names:
            return f"{self.path}, {self.unit} {number}"
        index = bisect.bisect_left(self.file_starts, number) - 1
        return f"{Path(self.path, self.file_names[index])}, {self.unit} {number - self.file_starts[index]}"


@dataclasses.dataclass(frozen=True)
class Columns:
    """A file's values by column, in the order of its rows.

    Attributes:
        places: how a row is named in a message.
        line_numbers: [K] each row's line number or record number, from 1.
        values: [K] for each column that the file has. These are "frame" and the four of a box, and optionally "id",
            "score", "class", "visibility", "time", "status", "lost" and "is_region", and those of one format alone.
        format: the file's format.
        class_names: the name of each class id, where the file has names.
        has_class_ids: false if the file has only names, so that the ids were made up.
        start_is_known: whether the frames count from 1 for certain.
        box_layout_is_known: whether a header, the format or an option says what the four numbers of a box are.
    """

    places: Places
    line_numbers: np.ndarray
    values: dict[str, np.ndarray]
    format: InputFormat = "csv"
    class_names: dict[int, str] = dataclasses.field(default_factory=dict)
    has_class_ids: bool = True
    start_is_known: bool = False
    box_layout_is_known: bool = True

    def __len__(self) -> int:
        return len(self.line_numbers)

    def select(self, mask: np.ndarray) -> Self:
        """Returns the rows where `mask` [K] is true."""
        if mask.all():
            return self
        values = {name: column[mask] for name, column in self.values.items()}
        return dataclasses.replace(self, line_numbers=self.line_numbers[mask], values=values)

    def location(self, row: int) -> str:
        """Returns the file and line of a row, to start a message with."""
        return self.places.describe(int(self.line_numbers[row]))

    def reject_rows(self, invalid: np.ndarray, message: str) -> None:
        """Raises `InputError` for the first row where `invalid` [K] is true, if there is one.

        `message` may quote that row's values by column name, as in "{frame}".
        """
        if invalid.any():
            row = int(invalid.argmax())
            row_values = {name: f"{column[row]:.15g}" for name, column in self.values.items()}
            raise InputError(f"{self.location(row)}: {message.format(**row_values)}")
