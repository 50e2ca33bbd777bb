"""MMTT+'s Track Encoder, Detection Encoder and Memory Decoder, and the heads that follow the matching."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from memot_jax.models.layers import Dense, ZeroDense
from memot_jax.models.mmtt_plus.graph import Graph, move_axes, squash
from memot_jax.ops.boxes import apply_offsets, area, intersection, to_corners

if TYPE_CHECKING:
    from jaxtyping import Array, Float, Int

    from memot_jax.models.mmtt_plus.config import MMTTPlusConfig

_LARGEST_LOGIT = 11.0  # rivals are found by subtraction, which float32 resolves up to about e to this power


@struct.dataclass
class Scored:
    """The network's view of a frame before the matching. Boxes are offsets from each track's last."""

    tracks: Float[Array, "N T"]
    forecast: Float[Array, "N 4"]
    spread: Float[Array, "N 4"]
    pan: Float[Array, "N 4"]  # how far the other tracks say that the picture has moved
    pairs: Float[Array, "N K P"]
    links: Float[Array, "rounds+1 N K"]  # logits after each round, then the final ones
    continuations: Float[Array, "N K"]  # logits of a link's carrying on from the track's last box, rightly or not
    births: Float[Array, " D"]  # the logit of a detection's expected IoU with an object that no other box has


@struct.dataclass
class Verdict:
    """Its view of each track after the matching."""

    offsets: Float[Array, "N 4"]  # the box to report
    quality: Float[Array, " N"]  # the logit of that box's expected IoU with its object
    survival: Float[Array, " N"]  # the logit of the track's being needed again


def as_box(offsets: Float[Array, "*B 4"]) -> Float[Array, "*B 4"]:
    """Offsets as a box, in the frame in which the track's last box is the unit square."""
    return apply_offsets(jnp.array([0.0, 0.0, 1.0, 1.0]), offsets)


class TrackEncoder(nn.Module):
    """Encodes each track alone, and forecasts its box as a learned blend of the moves that its past suggests."""

    config: MMTTPlusConfig

    @nn.compact
    def __call__(self, graph: Graph) -> tuple[Array, Array, Array]:
        x = jnp.concatenate([squash(30 * graph.moves), graph.facts], axis=1)
        x = nn.relu(Dense(self.config.track_dim, name="input")(x))
        x = x + nn.relu(Dense(self.config.track_dim, name="hidden")(x))
        out = ZeroDense(graph.moves.shape[1] + 4, name="forecast")(x)
        axes = np.eye(4, dtype=np.float32)[move_axes(self.config.history)]
        return x, (0.1 * out[:, 4:] * graph.moves) @ axes, jnp.exp(jnp.clip(out[:, :4] - 3, -7, 3))


class DetectionEncoder(nn.Module):
    """Encodes each detection, with how it meets the others."""

    dim: int

    @nn.compact
    def __call__(self, graph: Graph) -> Float[Array, "D P"]:
        return Dense(self.dim, name="output")(nn.relu(Dense(self.dim, name="input")(graph.detections)))


class Competition(nn.Module):
    """A link attends to the other links of its track, and to those of its detection.

    The weights are one sweep of belief propagation for one-to-one matchings (Williams and Lau, 2014), so a rival
    that has a better offer elsewhere counts for little.
    """

    message_dim: int

    @nn.compact
    def __call__(self, pairs: Array, prior: Array, graph: Graph) -> tuple[Array, list[Array], list[Array]]:
        """Returns each link's logit, what it heard, and what each detection heard."""
        out = Dense(self.message_dim + 1, name="message")(pairs)
        logit = _LARGEST_LOGIT * jnp.tanh((out[..., :1] + prior[..., None]) / _LARGEST_LOGIT)
        odds, said = jnp.exp(logit) * graph.paired[..., None], out.at[..., 0].set(1)

        alternatives = 1 + jnp.maximum(_total(odds)[:, None] - odds, 0)
        offers = odds / alternatives * said
        at_detection = jnp.zeros((len(graph.valid), offers.shape[-1])).at[graph.nearest].add(offers)
        rivals, rivalry = _heard(at_detection[graph.nearest] - offers)
        options = odds / rivalry * said
        others, choice = _heard(_total(options)[:, None] - options)
        belief = logit - jnp.log(rivalry * choice)
        return belief[..., 0], [belief / 4, nn.sigmoid(belief), *rivals, *others], _heard(at_detection)[0]


class MemoryDecoder(nn.Module):
    """Scores each track against its nearest detections, which compete for a few rounds."""

    config: MMTTPlusConfig

    @nn.compact
    def __call__(self, graph: Graph, tracks: Array, forecast: Array, spread: Array, detections: Array) -> Scored:
        c, (guess, scale) = self.config, jax.lax.stop_gradient((forecast, spread))
        residual = graph.offsets - guess[:, None]
        geometry, overlap = _geometry(graph, guess, scale)
        prior = 8 * overlap - 3  # so that even random weights track, and the first histories are worth learning from
        own = Dense(c.pair_dim, name="track")(tracks)[:, None]
        x = nn.relu(Dense(c.pair_dim, name="geometry")(*geometry) + own + detections[graph.nearest])

        links = []
        for index in range(c.rounds):
            belief, heard, at_detection = Competition(c.message_dim, name=f"competition{index}")(x, prior, graph)
            links.append(belief)
            inputs = [x, *heard]
            if index == 0:
                pan, agreement = _common_shift(graph, residual, scale, jax.lax.stop_gradient(belief))
                left, told = (residual - pan[:, None])[..., :2], jnp.concatenate([pan[:, :2], agreement], axis=1)
                told = jnp.broadcast_to(told[:, None], residual.shape) / jnp.tile(scale[:, None, :2], 2)
                inputs.append(squash(jnp.concatenate([jnp.abs(left) / scale[:, None, :2], 10 * left, told], axis=-1)))
            hidden = nn.relu(Dense(2 * c.pair_dim, name=f"up{index}")(*inputs))
            x = x + ZeroDense(c.pair_dim, name=f"down{index}")(hidden)
        link, continuation = jnp.unstack(belief[..., None] + ZeroDense(2, name="link")(x), axis=-1)

        newcomers = nn.relu(Dense(c.pair_dim, name="newcomer")(detections, *at_detection))
        births = ZeroDense(1, name="birth")(newcomers)[:, 0]
        return Scored(tracks, forecast, spread, pan, x, jnp.stack([*links, link]), continuation, births)


class Judge(nn.Module):
    """Given the matching: where each object is, whether to report it, and whether to keep its track."""

    config: MMTTPlusConfig

    @nn.compact
    def __call__(self, graph: Graph, scored: Scored, choice: Int[Array, " N"]) -> Verdict:
        taken = (choice[:, None] == jnp.arange(graph.nearest.shape[1]))[..., None]
        matched, passed = (choice >= 0)[:, None], graph.paired[..., None] & ~taken
        attention = jnp.exp(jnp.clip(Dense(1, name="attention")(scored.pairs), -10, 10)) * passed
        around = _total(attention * scored.pairs) / (1 + _total(attention))
        x = jnp.concatenate([scored.tracks, _total(taken * scored.pairs), around, matched], axis=1)
        x = nn.relu(Dense(2 * self.config.pair_dim, name="input")(x))
        x = nn.relu(Dense(2 * self.config.pair_dim, name="hidden")(x))
        out = ZeroDense(14, name="output")(x)

        follow, smoothing, nudge = out[:, :4], nn.sigmoid(out[:, 4:8] - 2), out[:, 8:12]
        expected, detected = scored.forecast + follow * scored.pan, _total(taken * graph.offsets)
        box = jnp.where(matched, detected + smoothing * (expected - detected), expected) + 0.05 * nudge
        return Verdict(box, out[:, 12], out[:, 13])


class Network(nn.Module):
    """`score` comes before the matching and `judge` after it."""

    config: MMTTPlusConfig

    def setup(self) -> None:
        self.track_encoder = TrackEncoder(self.config)
        self.detection_encoder = DetectionEncoder(self.config.pair_dim)
        self.memory_decoder = MemoryDecoder(self.config)
        self.heads = Judge(self.config)

    def score(self, graph: Graph) -> Scored:
        return self.memory_decoder(graph, *self.track_encoder(graph), self.detection_encoder(graph))

    def judge(self, graph: Graph, scored: Scored, choice: Int[Array, " N"]) -> Verdict:
        return self.heads(graph, scored, choice)

    def __call__(self, graph: Graph, choice: Int[Array, " N"]) -> tuple[Scored, Verdict]:
        scored = self.score(graph)
        return scored, self.judge(graph, scored, choice)


def _geometry(graph: Graph, forecast: Array, spread: Array) -> tuple[list[Array], Array]:
    """How each detection lies against the track's last box and its forecast; and its IoU with the forecast."""
    found, expected = as_box(graph.offsets), as_box(forecast)[:, None]
    residual = graph.offsets - forecast[:, None]
    surprise = jnp.abs(residual) / spread[:, None]
    shared, kept = intersection(found, expected), intersection(found, as_box(jnp.zeros(4)))
    overlap = shared / (area(found) + area(expected) - shared)
    shares = [overlap, shared / area(found), shared / area(expected), kept / (area(found) + 1 - kept)]
    lengths = [10 * graph.offsets, 10 * residual, 10 * (to_corners(found) - to_corners(expected)), surprise]
    return [*map(squash, lengths), jnp.stack(shares, axis=-1), graph.cues], overlap


def _common_shift(graph: Graph, residual: Array, spread: Array, belief: Array) -> tuple[Array, Array]:
    """For each track, the weighted mean residual of the frame's other tracks, and how they scatter about it."""
    size = jnp.exp(graph.log_size)
    shift, doubt = residual[..., :2] * size[:, None], ((spread[:, :2] + 0.02) * size)[:, None]
    weight = (nn.sigmoid(belief) * graph.paired)[..., None] / doubt**2 / (1 + (shift / doubt) ** 2 / 25)
    own = _total(jnp.concatenate([weight, weight * shift, weight * shift**2], axis=-1))
    others = jax.ops.segment_sum(own, graph.frame, len(own))[graph.frame] - own
    total = jnp.maximum(others[:, :2], 0) + 10
    mean = others[:, 2:4] / total
    scatter = jnp.sqrt(jnp.maximum(others[:, 4:] / total - mean**2, 0) + 1 / total)
    return jnp.pad(mean / size, [(0, 0), (0, 2)]), scatter / size


def _heard(sums: Array) -> tuple[list[Array], Array]:
    """From weighted sums, of which the first is the weight: its log and the means; and 1 plus the weight."""
    total = 1 + jnp.maximum(sums[..., :1], 0)
    return [jnp.log(total) / 4, sums[..., 1:] / total], total


@jax.custom_vjp
def _total(x: Float[Array, "N K C"]) -> Float[Array, "N C"]:
    """The sum over each track's links. XLA's CPU reduction over a short middle axis is many times slower."""
    return functools.reduce(jnp.add, jnp.unstack(x, axis=1))


_total.defvjp(lambda x: (_total(x), x), lambda x, gradient: (jnp.broadcast_to(gradient[:, None], x.shape),))
