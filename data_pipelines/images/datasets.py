"""Opening the data that a `DataConfig` names, as training clips and validation videos."""

import importlib.util
from pathlib import Path
from typing import Protocol

from data_pipelines import synthetic
from data_pipelines.datasets.splits import Excerpt, excerpts, read_splits
from data_pipelines.images.clips import ImageClips
from data_pipelines.images.config import DataConfig
from memot_jax.core.errors import InputError

_SYNTHETIC_VALIDATION_SCENES = 4


class ImageData(Protocol):
    """Labelled images to train and validate on. Opening them checks every label, and writes nothing."""

    def clips(self, canvas: tuple[int, int]) -> ImageClips:
        """Returns the sampler of training clips, for a model whose input has this (height, width)."""

    def labels_digest(self) -> str:
        """Returns a hash that changes when the training labels do."""

    def validation(self, scratch: Path) -> list[Excerpt]:
        """Returns the videos to validate on. Any that are not on disk yet are written to `scratch`."""

    def validates_on_training_frames(self) -> bool:
        """Returns whether any validation frame is also trained on."""


def open_data(config: DataConfig, classes: tuple[str, ...], validate: bool) -> ImageData:
    """Opens a config's data for a model with these classes. It has validation videos only if `validate` is true."""
    if config.kind == "synthetic":
        return _SyntheticData(config, validate)
    return _FolderData(config, classes, validate)


class _FolderData:
    """Sequences in MOTChallenge's layout, and CrowdHuman if the config names it, read through TFDS records."""

    def __init__(self, config: DataConfig, classes: tuple[str, ...], validate: bool) -> None:
        if importlib.util.find_spec("array_record") is None:
            raise InputError(
                "training on images from disk needs the array-record package, which has no Windows build; "
                "install it on Linux, macOS or WSL with: pip install 'memot-jax[train]'"
            )
        self._config = config
        self._splits = read_splits(config, validate)

        # TFDS takes seconds to import, and the other data loaders do not need it.
        from data_pipelines.datasets.crowdhuman import CrowdHuman
        from data_pipelines.datasets.motchallenge import MotChallenge

        cache = Path(config.cache).expanduser()
        stills = [CrowdHuman(Path(config.crowdhuman).expanduser(), cache)] if config.crowdhuman else []
        self._builders = [MotChallenge(self._splits.training, classes, cache), *stills]

    def clips(self, canvas: tuple[int, int]) -> ImageClips:
        return ImageClips([builder.open_records() for builder in self._builders], canvas, self._config)

    def labels_digest(self) -> str:
        return "+".join(builder.labels_digest for builder in self._builders)

    def validation(self, scratch: Path) -> list[Excerpt]:
        return self._splits.validation

    def validates_on_training_frames(self) -> bool:
        return self._splits.overlap()


class _SyntheticData:
    """The built-in synthetic scenes. Their labels cannot be edited, and each split has scenes of its own."""

    def __init__(self, config: DataConfig, validate: bool) -> None:
        self._config = config
        self._mix = synthetic.SceneMix(config.widest_pillar, config.exchanges)
        self._validate = validate

    def clips(self, canvas: tuple[int, int]) -> ImageClips:
        return ImageClips([synthetic.SyntheticVideos(self._mix)], canvas, self._config)

    def labels_digest(self) -> str:
        return ""

    def validation(self, scratch: Path) -> list[Excerpt]:
        if not self._validate:
            return []
        synthetic.write_sequences(scratch, "validation", _SYNTHETIC_VALIDATION_SCENES, self._mix)
        return excerpts(str(scratch))

    def validates_on_training_frames(self) -> bool:
        return False
