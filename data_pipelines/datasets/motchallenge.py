"""The TFDS builder for MOTChallenge-style folders: MOT15 to MOT20, DanceTrack, SportsMOT, or your own."""

from pathlib import Path

from data_pipelines.datasets.footage import FrameOnDisk
from data_pipelines.datasets.records import FrameBuilder
from data_pipelines.datasets.splits import Excerpt
from data_pipelines.datasets.targets import labelled_videos


class MotChallenge(FrameBuilder):
    """Distractors and ignored regions are never stored."""

    def __init__(self, excerpts: list[Excerpt], classes: tuple[str, ...], cache: Path) -> None:
        """`classes` are the model's."""
        self._excerpts, self._classes = excerpts, classes
        super().__init__(cache)

    def read_videos(self) -> list[list[FrameOnDisk]]:
        """Parse the download."""
        return labelled_videos(self._excerpts, self._classes)
