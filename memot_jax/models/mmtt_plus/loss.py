"""MMTT+'s loss, on frames of its own rollouts that are packed side by side."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
from optax import sigmoid_binary_cross_entropy as cross_entropy

from memot_jax.models.mmtt_plus.graph import offsets_to_boxes
from memot_jax.models.mmtt_plus.network import Network
from memot_jax.models.mmtt_plus.targets import read_example
from memot_jax.ops.boxes import iou, to_corners

if TYPE_CHECKING:
    from collections.abc import Mapping

    from jaxtyping import Array, Float

    from memot_jax.models.mmtt_plus.config import MMTTPlusConfig
    from memot_jax.models.protocol import Params

_TERM_WEIGHTS = {
    "link": 1.0,
    "continuation": 0.5,
    "rounds": 0.3,
    "forecast": 0.01,
    "box": 0.5,
    "quality": 0.3,
    "survival": 0.05,
    "birth": 0.1,
}
# The forecast's errors are modelled by a Lomax distribution of this shape: like Laplace's near 0, with a heavier tail.
_LOMAX_SHAPE = 4.0


def example_loss(
    config: MMTTPlusConfig, params: Params, example: Mapping[str, Array]
) -> tuple[Array, dict[str, Array]]:
    """Returns the loss of one packed example, and its unweighted terms by name.

    Args:
        config: the model's settings.
        params: the network's parameters.
        example: what `targets.read_example` reads, with each row's `track_weight` [N] or `detection_weight` [D].
            Floats may be float16, as they are when stored.
    """
    example = {
        key: array.astype(jnp.float32) if array.dtype == jnp.float16 else array for key, array in example.items()
    }
    graph, targets = read_example(example)
    scores, predictions = Network(config).bind({"params": params})(graph, targets.choice)

    def link_loss(logits: Array, labels: Array) -> Array:
        return (cross_entropy(logits, labels) * graph.paired).sum(axis=-1)

    boxes = offsets_to_boxes(predictions.offsets)
    true_boxes = offsets_to_boxes(targets.true_box)
    true_quality = jax.lax.stop_gradient(iou(boxes, true_boxes)) * targets.has_true
    track_losses = {
        "link": link_loss(scores.link_logits, targets.linked),
        "continuation": link_loss(scores.continuation_logits, targets.continued),
        "rounds": link_loss(scores.round_logits, targets.linked).mean(axis=0),
        "forecast": _forecast_loss(scores.tracks.forecast, scores.tracks.scale, targets.next_box) * targets.has_next,
        "box": _box_loss(boxes, true_boxes) * targets.has_true,
        "quality": cross_entropy(predictions.quality_logits, true_quality),
        "survival": cross_entropy(predictions.survival_logits, targets.needed),
    }
    birth_losses = cross_entropy(scores.birth_logits, targets.birth_iou)

    track_weights = example["track_weight"] * graph.alive
    detection_weights = example["detection_weight"] * graph.valid
    sums = {name: (track_weights * losses).sum() for name, losses in track_losses.items()}
    sums["birth"] = (detection_weights * birth_losses).sum()
    terms = {name: total / len(track_weights) for name, total in sums.items()}
    return jnp.asarray(sum(_TERM_WEIGHTS[name] * term for name, term in terms.items())), terms


def _forecast_loss(
    forecast: Float[Array, "N 4"], scale: Float[Array, "N 4"], target: Float[Array, "N 4"]
) -> Float[Array, " N"]:
    """Returns the negative log-likelihood of the target, up to a constant."""
    error = jnp.abs(target - forecast) / scale
    return (jnp.log(scale) + (_LOMAX_SHAPE + 1) * jnp.log(1 + error / _LOMAX_SHAPE)).sum(axis=1)


def _box_loss(boxes: Float[Array, "N 4"], true_boxes: Float[Array, "N 4"]) -> Float[Array, " N"]:
    """Returns log(1 + the L1 distance of the corners, in units of the true size).

    Near 0 this is 1 - IoU. A box that is far off will not be reported, and the logarithm makes it count for less.
    """
    distances = jnp.abs(to_corners(boxes) - to_corners(true_boxes)) / jnp.tile(true_boxes[:, 2:], 2)
    return jnp.log(1 + distances.sum(axis=1))
