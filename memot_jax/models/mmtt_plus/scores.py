"""Converting a detector's scores to the range from 0 to 1, whether they are probabilities, logits or percentages."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float

_MAX_LOGIT = 10  # scores that are not negative and often above this are on a linear scale, as percentages are
_LINEAR_SCALES = np.geomspace(_MAX_LOGIT, 1e6, 51, dtype=np.float32)  # ten to each power of ten
_BOUNDS = np.array([-np.inf, -1e-30, 0, 1, *_LINEAR_SCALES], np.float32)
_DECAY = 0.999  # of the counts, in each frame that has a detection

# The fractions of the scores that may contradict each conclusion.
_MAX_OUTSIDE_PROBABILITIES = 0.25
_MAX_NEGATIVE_IF_LINEAR = 0.05
_MAX_ABOVE_SCALE = 0.01


@struct.dataclass
class ScoreScale:
    """A histogram of a video's scores, from which their scale is told. It counts, so one wild score cannot move it."""

    counts: Float[Array, " B"]  # how many scores have been above each of `_BOUNDS`

    @classmethod
    def empty(cls) -> ScoreScale:
        """Returns the histogram of no scores."""
        return cls(jnp.zeros(len(_BOUNDS), jnp.float32))

    def add(self, scores: Float[Array, " D"], valid: Bool[Array, " D"]) -> ScoreScale:
        """Returns the histogram with one frame's valid scores added."""
        counts = ((scores[:, None] > _BOUNDS) & valid[:, None]).sum(axis=0, dtype=jnp.float32)
        return ScoreScale(self.counts * jnp.where(counts[0] > 0, _DECAY, 1) + counts)

    def normalize(self, scores: Float[Array, " D"]) -> Float[Array, " D"]:
        """Returns scores from 0 to 1, by the first of these rules that fits the histogram.

        1. Scores that are never positive are log-probabilities. So a detector that gives only 0 is always sure.
        2. Scores that are mostly from 0 to 1 are probabilities.
        3. Scores that are not negative and go above 10 are divided by their 99th percentile, rounded up.
        4. Any others are logits.
        """
        total, not_negative, positive, above_one = jnp.unstack(self.counts[:4])
        above_scales = self.counts[4:]
        negative = total - not_negative
        one_wild = total > 1.5  # a single score is never enough to contradict the others

        is_probability = negative + above_one <= _MAX_OUTSIDE_PROBABILITIES * total + one_wild
        is_log_probability = positive <= _MAX_ABOVE_SCALE * total + (one_wild & ~is_probability)
        scale_is_exceeded = above_scales > _MAX_ABOVE_SCALE * total + one_wild
        is_linear = scale_is_exceeded[0] & (negative <= _MAX_NEGATIVE_IF_LINEAR * total + one_wild)
        scale = jnp.where(scale_is_exceeded, _LINEAR_SCALES[-1], _LINEAR_SCALES).min()

        converted = jnp.where(is_linear, scores / scale, jax.nn.sigmoid(scores))
        converted = jnp.where(is_probability, scores, converted)
        converted = jnp.where(is_log_probability, jnp.exp(scores), converted)
        return jnp.clip(converted, 0, 1)
