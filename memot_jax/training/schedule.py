"""The learning rate and the clip length, as functions of the absolute step."""

import dataclasses

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from memot_jax.training.config import TrainConfig


@dataclasses.dataclass(frozen=True)
class Schedule:
    """A config's epochs, laid out in steps."""

    config: TrainConfig
    steps_per_epoch: int

    @classmethod
    def of(cls, config: TrainConfig, clips: int, batch_size: int) -> "Schedule":
        """The schedule for a data set of this many clips."""
        return cls(config, config.steps_per_epoch or max(clips // batch_size, 1))

    @property
    def steps(self) -> int:
        """Where the run stops."""
        return self.config.steps or self.config.epochs * self.steps_per_epoch

    def clip_length(self, step: int) -> int:
        """The curriculum: clips start short and grow."""
        c = self.config
        stage = step // (self.steps_per_epoch * c.clip_growth_epochs)
        return min(c.first_clip_length + stage * c.clip_growth, c.max_clip_length)

    def validates_after(self, done: int) -> bool:
        """Whether a validation follows so many steps."""
        every = self.config.validate_every
        return every > 0 and done > 0 and (done % every == 0 or done == self.steps)

    def learning_rate(self, step: ArrayLike) -> Array:
        """The rate for the update that follows `step` earlier ones."""
        c, step = self.config, jnp.asarray(step)
        epoch = step / self.steps_per_epoch
        if c.decay == "step":
            decay = jnp.where(epoch < c.decay_epoch, 1.0, 0.1)
        else:
            # The floor keeps a run that is extended past its last epoch learning.
            decay = jnp.clip((c.epochs - epoch) / max(c.epochs - c.decay_epoch, 1), 0.01, 1)
        return c.learning_rate * decay * jnp.minimum((step + 1) / max(c.warmup_steps, 1), 1)
