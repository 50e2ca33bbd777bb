"""What the training loop needs of its data, and the feed of a model of pixels."""

import functools
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Protocol

import numpy as np

from data_pipelines.batching import Batching
from data_pipelines.datasets.splits import Excerpt
from data_pipelines.images import datasets
from data_pipelines.images.config import DataConfig
from memot_jax.evaluation.scoring import Scores
from memot_jax.models.protocol import InputType, Model, TrainsOnRollouts
from memot_jax.training.experiment import Experiment
from memot_jax.training.loaders.boxes import BoxClipLoader, RolloutLoader
from memot_jax.training.loaders.frozen_detr import FrozenDetrLoader
from memot_jax.training.loaders.images import SampledClipLoader
from memot_jax.training.schedule import Schedule
from memot_jax.training.validation import validate_on_images
from memot_jax.weights.trained import TrainedModel


class DataLoader(Protocol):
    """Opening one checks the data, and writes nothing."""

    def prepare(self) -> int:
        """Do the slow work that later runs can reuse. Returns the number of training frames."""

    def validates_on_training_frames(self) -> bool:
        """Whether the two share a frame."""

    def batches(
        self, steps: range, batching: Batching, schedule: Schedule, current: Callable[[], TrainedModel]
    ) -> Iterable[Mapping[str, np.ndarray]]:
        """This host's share of each step's batch. `current` gives the model as it is when it is called."""

    def name(self, step: int, place: int, schedule: Schedule) -> str:
        """Where a user would find the clip that has this place in the run."""

    def labels_digest(self) -> str:
        """It changes when the training labels do."""

    def validate(self, model: TrainedModel) -> Scores | None:
        """The scores on the validation frames; None if there are none."""


class ImageLoader(SampledClipLoader):
    """Clips of pictures."""

    def __init__(self, model: Model, config: DataConfig, folder: Path, validate: bool) -> None:
        self._canvas, self._folder = model.config.image_size, folder
        self._data = datasets.open_data(config, model.classes, validate)
        self.validates_on_training_frames = self._data.validates_on_training_frames

    def prepare(self) -> int:
        """Write the records."""
        self._clips = self._data.clips(self._canvas)
        return len(self._clips)

    def labels_digest(self) -> str:
        """It changes when the training labels do."""
        return self._data.labels_digest()

    def validate(self, model: TrainedModel) -> Scores:
        """The scores on the validation videos."""
        return validate_on_images(model, self._validation)

    @functools.cached_property
    def _validation(self) -> list[Excerpt]:
        return self._data.validation(scratch=self._folder / "validation")


def open_loader(experiment: Experiment, folder: Path) -> DataLoader:
    """The feed that suits an experiment's model."""
    model, data, validate = experiment.model, experiment.data, experiment.train.validate_every > 0
    if isinstance(data, DataConfig):
        return (
            FrozenDetrLoader(model, data, validate)
            if model.input_type is InputType.DETR_OUTPUTS
            else ImageLoader(model, data, folder, validate)
        )
    if isinstance(model, TrainsOnRollouts):
        return RolloutLoader(model, data, validate, folder / "histories")
    return BoxClipLoader(model, data, validate)
