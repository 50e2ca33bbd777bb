"""The TFDS builder for folders in MOTChallenge's layout: MOT15 to MOT20, DanceTrack, SportsMOT, or a user's own."""

from pathlib import Path

from data_pipelines.datasets.records import FrameBuilder
from data_pipelines.datasets.splits import Excerpt
from data_pipelines.datasets.targets import labelled_videos
from data_pipelines.datasets.videos import FrameOnDisk


class MotChallenge(FrameBuilder):
    """Stores the labels that a benchmark scores, without distractors and ignored regions.

    Args:
        excerpts: the frames to store.
        classes: the model's class names.
        cache: the folder to prepare the records in.
    """

    def __init__(self, excerpts: list[Excerpt], classes: tuple[str, ...], cache: Path) -> None:
        self._excerpts = excerpts
        self._classes = classes
        super().__init__(cache)

    def read_videos(self) -> list[list[FrameOnDisk]]:
        """Returns each excerpt's frames with their training targets."""
        return labelled_videos(self._excerpts, self._classes)
