"""What a user can say about a table that the table cannot say itself."""

import dataclasses
from typing import Literal, get_args

from memot_jax.core.errors import InputError

InputFormat = Literal["mot", "xyxy", "cxcywh", "kitti", "visdrone", "yolo", "csv", "json", "cvat"]
INPUT_FORMATS: tuple[InputFormat, ...] = get_args(InputFormat)


@dataclasses.dataclass(frozen=True)
class ReadOptions:
    """How to read a table of detections, results or labels.

    Attributes:
        format: what the table holds, where it cannot say so itself. "xyxy" and "cxcywh" are MOTChallenge's columns,
            with boxes as two corners, or as a centre and a size.
        checks: whether to run the checks that rest on a guess.
        flag: the command-line option that sets `format`, for messages.
        class_names: names for the class ids of a detections file.
    """

    format: InputFormat | None = None
    checks: bool = True
    flag: str = "--input-format"
    class_names: dict[int, str] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.format not in (None, *INPUT_FORMATS):
            raise InputError(f"the input format is one of {', '.join(INPUT_FORMATS)}, not {self.format!r}")

    @property
    def checks_format(self) -> bool:
        """Whether to stop at a table that looks like another format than the one it would be read as."""
        return self.checks and self.format is None


DEFAULT_OPTIONS = ReadOptions()
