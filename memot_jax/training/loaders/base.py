"""The interface between the training loop and its data, and the choice of a data loader for a model."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Protocol

import numpy as np

from data_pipelines.batching import Batching
from data_pipelines.images.config import DataConfig
from memot_jax.core.buckets import AnyPath
from memot_jax.evaluation.scoring import Scores
from memot_jax.models.protocol import InputType, TrainsOnRollouts
from memot_jax.training.experiment import Experiment
from memot_jax.training.loaders.boxes import BoxClipLoader, RolloutLoader
from memot_jax.training.loaders.frozen_detr import FrozenDetrLoader
from memot_jax.training.loaders.images import ImageLoader
from memot_jax.training.schedule import Schedule
from memot_jax.weights.trained import TrainedModel

_ROLLOUTS_FOLDER = "histories"  # in the workdir; runs that were started with 0.1.0 resume from it


class DataLoader(Protocol):
    """A run's training and validation data. Creating a loader checks the data, and writes nothing."""

    def prepare(self) -> int:
        """Does the slow work that later runs can reuse, and returns the number of training frames.

        It must be called before any other method.
        """

    def batches(
        self, steps: range, batching: Batching, schedule: Schedule, current_model: Callable[[], TrainedModel]
    ) -> Iterable[Mapping[str, np.ndarray]]:
        """Returns this host's shard of each step's batch.

        Args:
            steps: consecutive steps.
            batching: the batch size, and how a batch is split between the hosts.
            schedule: the run's settings, with each step's clip length.
            current_model: returns the model with its latest parameters, for a loader that collects rollouts.
        """

    def example_name(self, step: int, position: int, schedule: Schedule) -> str:
        """Returns where a user would find the data of an example, given its step and its position in the run."""

    def labels_digest(self) -> str:
        """Returns a hash that changes when the training labels do."""

    def validate(self, model: TrainedModel) -> Scores | None:
        """Returns the model's scores on the validation frames, or None if there are none."""

    def validates_on_training_frames(self) -> bool:
        """Returns whether any validation frame is also trained on."""


def open_loader(experiment: Experiment, workdir: AnyPath, scratch: Path | None = None) -> DataLoader:
    """Returns the data loader that suits an experiment's model.

    Args:
        experiment: the run's settings.
        workdir: where the loader may later write files that other hosts and resumed runs need.
        scratch: a local folder for files that it can make again. The default is `workdir`, which must then be local.
    """
    model = experiment.model
    config = experiment.data
    validate = experiment.train.validate_every > 0
    if isinstance(config, DataConfig):
        if model.input_type is InputType.DETR_OUTPUTS:
            return FrozenDetrLoader(model, config, validate)
        return ImageLoader(model, config, validate, Path(scratch or workdir, "validation"))
    if isinstance(model, TrainsOnRollouts):
        return RolloutLoader(model, config, validate, workdir / _ROLLOUTS_FOLDER)
    return BoxClipLoader(model, config, validate)
