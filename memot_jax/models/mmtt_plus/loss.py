"""MMTT+'s loss, on frames of its own histories laid side by side."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
from optax import sigmoid_binary_cross_entropy as cross_entropy

from memot_jax.models.mmtt_plus.graph import Graph
from memot_jax.models.mmtt_plus.network import Network, as_box
from memot_jax.models.mmtt_plus.teacher import Targets
from memot_jax.ops.boxes import iou, to_corners

if TYPE_CHECKING:
    from collections.abc import Mapping

    from jaxtyping import Array

    from memot_jax.models.mmtt_plus.config import MMTTPlusConfig
    from memot_jax.models.protocol import Params

_WEIGHTS = {
    "link": 1.0,
    "continuation": 0.5,
    "rounds": 0.3,
    "forecast": 0.01,
    "box": 0.5,
    "quality": 0.3,
    "survival": 0.05,
    "birth": 0.1,
}
_TAIL = 4.0  # the forecast's errors follow a Lomax law of this shape: Laplace near 0, and forgiving of outliers


def lesson_loss(config: MMTTPlusConfig, params: Params, pack: Mapping[str, Array]) -> tuple[Array, dict[str, Array]]:
    """`pack` holds the fields of `Graph` and `Targets`, and a `track_weight` and a `detection_weight` for each row."""
    pack = {name: x.astype(jnp.float32) if x.dtype == jnp.float16 else x for name, x in pack.items()}
    graph, targets = _fields(Graph, pack), _fields(Targets, pack)
    scored, verdict = Network(config).bind({"params": params})(graph, targets.choice)
    links = (cross_entropy(scored.links, targets.linked) * graph.paired).sum(axis=-1)

    error = jnp.abs(targets.next_box - scored.forecast) / scored.spread
    forecast = (jnp.log(scored.spread) + (_TAIL + 1) * jnp.log(1 + error / _TAIL)).sum(axis=1)
    box, truth = as_box(verdict.offsets), as_box(targets.true_box)
    # Near 0 this is 1 - IoU; a box that is far off, and will not be reported, pulls less.
    distance = jnp.log(1 + (jnp.abs(to_corners(box) - to_corners(truth)) / jnp.tile(truth[:, 2:], 2)).sum(axis=1))
    overlap = jax.lax.stop_gradient(iou(box, truth)) * targets.has_true

    by_track = {
        "link": links[-1],
        "continuation": (cross_entropy(scored.continuations, targets.continued) * graph.paired).sum(axis=-1),
        "rounds": links[:-1].mean(axis=0),
        "forecast": forecast * targets.has_next,
        "box": distance * targets.has_true,
        "quality": cross_entropy(verdict.quality, overlap),
        "survival": cross_entropy(verdict.survival, targets.needed),
    }
    weight = pack["track_weight"] * graph.alive
    parts = {name: (weight * loss).sum() for name, loss in by_track.items()}
    parts["birth"] = (pack["detection_weight"] * graph.valid * cross_entropy(scored.births, targets.worth)).sum()
    parts = {name: part / len(weight) for name, part in parts.items()}
    return jnp.asarray(sum(_WEIGHTS[name] * part for name, part in parts.items())), parts


def _fields[T: (Graph, Targets)](kind: type[T], pack: Mapping[str, Array]) -> T:
    return kind(**{field.name: pack[field.name] for field in dataclasses.fields(kind)})
