"""The data loader of a MeMOT that trains on images, and its base class, which the frozen DETR's loader also uses."""

import functools
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from data_pipelines.batching import Batching, Example
from data_pipelines.datasets.splits import Excerpt
from data_pipelines.images.clips import ClipSampler
from data_pipelines.images.config import DataConfig
from data_pipelines.images.datasets import open_data
from memot_jax.evaluation.scoring import Scores
from memot_jax.models.protocol import Model
from memot_jax.training.schedule import Schedule
from memot_jax.training.validation import validate_on_images
from memot_jax.weights.trained import TrainedModel


class SampledClipLoader:
    """The part of a `DataLoader` that takes its batches from a `ClipSampler`, which a subclass provides."""

    _clips: ClipSampler[Any]

    def batches(
        self, steps: range, batching: Batching, schedule: Schedule, current_model: Callable[[], TrainedModel]
    ) -> Iterable[Example]:
        """Returns this host's shard of each step's batch of clips."""
        return self._clips.batches(steps, batching, schedule.clip_length, schedule.config.seed)

    def example_name(self, step: int, position: int, schedule: Schedule) -> str:
        """Returns the names of a clip's first and last frames."""
        return self._clips.clip_name(position, schedule.clip_length(step), schedule.config.seed)


class ImageLoader(SampledClipLoader):
    """Loads clips of images. Synthetic validation videos are written to the folder `scratch`."""

    def __init__(self, model: Model, config: DataConfig, validate: bool, scratch: Path) -> None:
        self._canvas = model.config.image_size
        self._scratch = scratch
        self._data = open_data(config, model.classes, validate)

    def prepare(self) -> int:
        """Writes any TFDS records that are missing, and returns the number of training frames."""
        self._clips = self._data.clips(self._canvas)
        return len(self._clips)

    def labels_digest(self) -> str:
        """Returns a hash that changes when the training labels do."""
        return self._data.labels_digest()

    def validate(self, model: TrainedModel) -> Scores:
        """Returns the model's scores on the validation videos."""
        return validate_on_images(model, self._validation_videos)

    def validates_on_training_frames(self) -> bool:
        """Returns whether any validation frame is also trained on."""
        return self._data.validates_on_training_frames()

    @functools.cached_property
    def _validation_videos(self) -> list[Excerpt]:
        return self._data.validation(self._scratch)
