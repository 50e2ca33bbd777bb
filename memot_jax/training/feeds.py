"""What the training loop needs of its data, and the feed of a model of pixels."""

import functools
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Protocol

import numpy as np

from data_pipelines import datasets
from data_pipelines.batching import Batching
from data_pipelines.config import DataConfig
from data_pipelines.splits import Excerpt
from memot_jax.evaluation.scoring import Scores
from memot_jax.models.protocol import Model, SelfTaught, TrackerOfBoxes
from memot_jax.training.box_feeds import ClipFeed, HistoryFeed
from memot_jax.training.experiment import Experiment
from memot_jax.training.frozen import FrozenFeed
from memot_jax.training.sampled import SampledFeed
from memot_jax.training.schedule import Schedule
from memot_jax.training.validation import validate_on_images
from memot_jax.weights.trained import TrainedModel


class Feed(Protocol):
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


class ImageFeed(SampledFeed):
    """Clips of pictures."""

    def __init__(self, model: Model, config: DataConfig, folder: Path, validate: bool) -> None:
        assert model.image_size
        self._canvas, self._folder = model.image_size, folder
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


def open_feed(experiment: Experiment, folder: Path) -> Feed:
    """The feed that suits an experiment's model."""
    model, data, validate = experiment.model, experiment.data, experiment.train.validate_every > 0
    if isinstance(data, DataConfig):
        return FrozenFeed(model, data, validate) if model.reads_detr else ImageFeed(model, data, folder, validate)
    if isinstance(model, SelfTaught):
        return HistoryFeed(model, data, validate, folder / "histories")
    assert isinstance(model, TrackerOfBoxes)
    return ClipFeed(model, data, validate)
