"""The learning rate, the clip length and the validation steps, as functions of the step."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING

import jax.numpy as jnp

if TYPE_CHECKING:
    from jax import Array
    from jax.typing import ArrayLike

    from memot_jax.training.config import TrainConfig

_STEP_DECAY = 0.1  # the factor on the learning rate from `decay_epoch` on, as in the MeMOT paper
_MIN_LINEAR_DECAY = 0.01  # keeps a run learning if it is extended past its last epoch


@dataclasses.dataclass(frozen=True)
class Schedule:
    """A config's schedule, converted from epochs to steps. Steps count from the start of the run, across resumes."""

    config: TrainConfig
    steps_per_epoch: int

    @classmethod
    def for_dataset(cls, config: TrainConfig, clip_count: int, batch_size: int) -> Schedule:
        """Returns the schedule whose epoch is one pass over this many clips, unless the config sets its length."""
        return cls(config, config.steps_per_epoch or max(clip_count // batch_size, 1))

    @property
    def steps(self) -> int:
        """The total number of steps in the run."""
        return self.config.steps or self.config.epochs * self.steps_per_epoch

    def clip_length(self, step: int) -> int:
        """Returns the number of frames in the clips of a step, counted from 0. Clips start short and grow."""
        config = self.config
        stage = step // (self.steps_per_epoch * config.clip_growth_epochs)
        return min(config.first_clip_length + stage * config.clip_growth, config.max_clip_length)

    def validates_after(self, completed_steps: int) -> bool:
        """Returns whether the model is validated once this many steps have been taken."""
        period = self.config.validate_every
        if period == 0 or completed_steps == 0:
            return False
        return completed_steps % period == 0 or completed_steps == self.steps

    def learning_rate(self, step: ArrayLike) -> Array:
        """Returns the learning rate of a step, counted from 0. The step may be a traced value or an array."""
        config = self.config
        step = jnp.asarray(step)
        epoch = step / self.steps_per_epoch
        if config.decay == "step":
            decay = jnp.where(epoch < config.decay_epoch, 1.0, _STEP_DECAY)
        else:
            decay_epochs = max(config.epochs - config.decay_epoch, 1)
            decay = jnp.clip((config.epochs - epoch) / decay_epochs, _MIN_LINEAR_DECAY, 1)
        warmup = jnp.minimum((step + 1) / max(config.warmup_steps, 1), 1)
        return config.learning_rate * decay * warmup
