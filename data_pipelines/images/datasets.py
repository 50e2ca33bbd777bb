"""From a `DataConfig` to training clips and validation videos."""

from pathlib import Path

from data_pipelines import synthetic
from data_pipelines.datasets import splits
from data_pipelines.images.clips import Clips
from data_pipelines.images.config import DataConfig

_SYNTHETIC_VALIDATION_SCENES = 4


class FolderData:
    """MOTChallenge-style folders, and CrowdHuman if the config names it. Opening checks every label."""

    def __init__(self, config: DataConfig, classes: tuple[str, ...], validate: bool) -> None:
        self._config = config
        self._training = splits.training_excerpts(config)
        self._validation = splits.validation_excerpts(config) if validate else []

        # TFDS takes seconds to import, and synthetic runs do without it.
        from data_pipelines.datasets.crowdhuman import CrowdHuman
        from data_pipelines.datasets.motchallenge import MotChallenge

        cache = Path(config.cache).expanduser()
        stills = [CrowdHuman(Path(config.crowdhuman).expanduser(), cache)] if config.crowdhuman else []
        self._builders = [MotChallenge(self._training, classes, cache), *stills]

    def clips(self, canvas: tuple[int, int]) -> Clips:
        """The training clips. The records are prepared now, unless an earlier run did it."""
        return Clips([builder.footage() for builder in self._builders], canvas, self._config)

    def labels_digest(self) -> str:
        """It changes when the training labels do."""
        return "+".join(builder.labels_digest for builder in self._builders)

    def validation(self, scratch: Path) -> list[splits.Excerpt]:
        """The videos to validate on."""
        return self._validation

    def validates_on_training_frames(self) -> bool:
        """Whether the two share a frame."""
        return splits.share_a_frame(self._training, self._validation)


class SyntheticData:
    """The embedded scenes."""

    def __init__(self, config: DataConfig, validate: bool) -> None:
        self._config, self._validate = config, validate

    def clips(self, canvas: tuple[int, int]) -> Clips:
        """The training clips."""
        return Clips([synthetic.SyntheticFootage(self._config.widest_pillar)], canvas, self._config)

    def labels_digest(self) -> str:
        """None, as nobody can edit them."""
        return ""

    def validation(self, scratch: Path) -> list[splits.Excerpt]:
        """The videos to validate on, which are written into `scratch`."""
        if not self._validate:
            return []
        synthetic.write_sequences(
            scratch, "validation", _SYNTHETIC_VALIDATION_SCENES, widest_pillar=self._config.widest_pillar
        )
        return splits.excerpts(str(scratch))

    def validates_on_training_frames(self) -> bool:
        """Never: each split has its own scenes."""
        return False


def open_data(config: DataConfig, classes: tuple[str, ...], validate: bool) -> FolderData | SyntheticData:
    """The data that a config names, for a model with these classes."""
    return SyntheticData(config, validate) if config.kind == "synthetic" else FolderData(config, classes, validate)
