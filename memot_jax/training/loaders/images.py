"""What the feeds of MeMOT have in common, whether their clips are pictures or a detector's outputs."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from data_pipelines.batching import Batching
from data_pipelines.images.clips import Sampler
from memot_jax.training.schedule import Schedule
from memot_jax.weights.trained import TrainedModel


class SampledClipLoader:
    """One clip for every frame, in an order that depends only on the seed."""

    _clips: Sampler[Any]

    def batches(
        self, steps: range, batching: Batching, schedule: Schedule, current: Callable[[], TrainedModel]
    ) -> Iterable[Mapping[str, np.ndarray]]:
        """A batch for each step."""
        return self._clips.batches(steps, batching, schedule.clip_length, schedule.config.seed)

    def name(self, step: int, place: int, schedule: Schedule) -> str:
        """The clip's first and last frames."""
        return self._clips.name(place, schedule.clip_length(step), schedule.config.seed)
