"""MMTT+'s Memory Decoder, which scores each link between a track and a detection."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from memot_jax.models.layers import Dense, ZeroDense
from memot_jax.models.mmtt_plus.encoders import AppearanceEncoder
from memot_jax.models.mmtt_plus.graph import Graph, offsets_to_boxes, signed_log, sum_over_links
from memot_jax.ops.boxes import area, intersection, to_corners

if TYPE_CHECKING:
    from jaxtyping import Array, Float

    from memot_jax.models.mmtt_plus.config import MMTTPlusConfig
    from memot_jax.models.mmtt_plus.encoders import EncodedTracks

APPEARANCE_ENCODER = "appearance"  # its name among the parameters

# A link's competitors are summed as the total less its own term. float32 resolves that for odds up to about e^11.
_MAX_LOGIT = 11.0
# A link's logit starts as a linear function of its IoU with the forecast. So an untrained network is an IoU tracker,
# and the first rollouts are worth learning from.
_PRIOR_IOU_GAIN = 8
_PRIOR_BIAS = -3

# The estimate of the camera's shift, in sizes of the typical detection.
_MIN_FORECAST_SCALE = 0.02  # so that no single track decides it
_OUTLIER_SCALES = 5  # a residual of this many forecast scales has half the weight
_ZERO_SHIFT_WEIGHT = 10  # the weight of a prior that the camera is still


class LinkScores(NamedTuple):
    """The network's outputs before the matching."""

    tracks: EncodedTracks
    camera_shift: Float[Array, "N 4"]  # how far the other tracks say that the image has moved, as an offset
    link_embeddings: Float[Array, "N K pair_dim"]
    round_logits: Float[Array, "rounds N K"]  # `link_logits` as each round estimates them, for an auxiliary loss
    link_logits: Float[Array, "N K"]  # that the detection is of the track's true identity
    # That it is of the object that the track followed last. This differs from `link_logits` just after an id switch.
    continuation_logits: Float[Array, "N K"]
    birth_logits: Float[Array, " D"]  # of a detection's expected IoU with an object that no other detection covers


class _RoundResult(NamedTuple):
    """The outcome of one round of competition."""

    logits: Float[Array, "N K"]  # each link's, given its competitors
    link_messages: list[Float[Array, "N K _"]]  # the features that each link received
    detection_messages: list[Float[Array, "D _"]]  # those that each detection received from its links


class LinkCompetition(nn.Module):
    """Lets each link attend to its competitors: the other links of its track, and those of its detection.

    The attention weights are one sweep of belief propagation for one-to-one matchings (Williams and Lau, 2014). So a
    competitor that has a better match elsewhere counts for little.
    """

    message_dim: int

    @nn.compact
    def __call__(self, links: Float[Array, "N K P"], prior_logits: Float[Array, "N K"], graph: Graph) -> _RoundResult:
        outputs = Dense(1 + self.message_dim, name="message")(links)
        logits = _MAX_LOGIT * jnp.tanh((outputs[..., :1] + prior_logits[..., None]) / _MAX_LOGIT)
        odds = jnp.exp(logits) * graph.paired[..., None]
        # With a 1 in the logit's place, a weighted sum of messages also carries the sum of the weights.
        messages = outputs.at[..., 0].set(1)

        # From tracks to detections: a link is weaker if its track has good alternatives. The 1 is for no match.
        alternatives = 1 + jnp.maximum(sum_over_links(odds)[:, None] - odds, 0)
        to_detections = odds / alternatives * messages
        detection_sums = jnp.zeros((len(graph.valid), messages.shape[-1])).at[graph.nearest].add(to_detections)
        from_other_tracks, detection_normalizer = _normalize_messages(detection_sums[graph.nearest] - to_detections)

        # From detections to tracks: a link is weaker if other tracks want its detection.
        to_tracks = odds / detection_normalizer * messages
        from_other_detections, track_normalizer = _normalize_messages(sum_over_links(to_tracks)[:, None] - to_tracks)

        beliefs = logits - jnp.log(detection_normalizer * track_normalizer)
        detection_messages, _ = _normalize_messages(detection_sums)
        return _RoundResult(
            logits=beliefs[..., 0],
            link_messages=[beliefs / 4, nn.sigmoid(beliefs), *from_other_tracks, *from_other_detections],
            detection_messages=detection_messages,
        )


class MemoryDecoder(nn.Module):
    """Embeds each link, refines the embeddings over a few rounds of competition, and scores links and births."""

    config: MMTTPlusConfig

    @nn.compact
    def __call__(self, graph: Graph, tracks: EncodedTracks, detections: Float[Array, "D P"]) -> LinkScores:
        dim = self.config.pair_dim
        # The forecast has a loss of its own, and the links' loss must not bend it.
        forecast = jax.lax.stop_gradient(tracks.forecast)
        scale = jax.lax.stop_gradient(tracks.scale)
        geometry, forecast_iou = _link_geometry(graph, forecast, scale)
        prior_logits = _PRIOR_IOU_GAIN * forecast_iou + _PRIOR_BIAS
        links = nn.relu(
            Dense(dim, name="geometry")(*geometry, graph.link_features)
            + Dense(dim, name="track")(tracks.embeddings)[:, None]
            + detections[graph.nearest]
        )
        if self.config.appearance_dim and graph.appearance_features is not None:
            encoder = AppearanceEncoder(self.config.appearance_dim, name=APPEARANCE_ENCODER)
            appearance_embeddings, appearance_logits = encoder(links, graph.appearance_features)
            links += appearance_embeddings
            prior_logits += appearance_logits

        round_logits = []
        for index in range(self.config.rounds):
            result = LinkCompetition(self.config.message_dim, name=f"competition{index}")(links, prior_logits, graph)
            round_logits.append(result.logits)
            inputs = [links, *result.link_messages]
            if index == 0:
                # The first round's soft matching is enough to tell how the camera has moved.
                residuals = (graph.offsets - forecast[:, None])[..., :2]
                link_probs = nn.sigmoid(jax.lax.stop_gradient(result.logits)) * graph.paired
                camera_shift, camera_std = _estimate_camera_shift(graph, residuals, scale[:, :2], link_probs)
                inputs.append(_camera_features(residuals, scale[:, :2], camera_shift, camera_std))
            hidden = nn.relu(Dense(2 * dim, name=f"up{index}")(*inputs))
            links = links + ZeroDense(dim, name=f"down{index}")(hidden)

        final_logits = result.logits[..., None] + ZeroDense(2, name="link")(links)
        link_logits, continuation_logits = jnp.unstack(final_logits, axis=-1)
        birth_hidden = nn.relu(Dense(dim, name="newcomer")(detections, *result.detection_messages))
        return LinkScores(
            tracks=tracks,
            camera_shift=jnp.pad(camera_shift, [(0, 0), (0, 2)]),  # it leaves the size as it is
            link_embeddings=links,
            round_logits=jnp.stack(round_logits),
            link_logits=link_logits,
            continuation_logits=continuation_logits,
            birth_logits=ZeroDense(1, name="birth")(birth_hidden)[:, 0],
        )


def _link_geometry(
    graph: Graph, forecast: Float[Array, "N 4"], scale: Float[Array, "N 4"]
) -> tuple[list[Float[Array, "N K 4"]], Float[Array, "N K"]]:
    """Compares each link's detection with the track's last box and with its forecast.

    Returns:
        The features, and the detection's IoU with the forecast.
    """
    detected = offsets_to_boxes(graph.offsets)
    expected = offsets_to_boxes(forecast)[:, None]
    last = offsets_to_boxes(jnp.zeros(4))
    residuals = graph.offsets - forecast[:, None]

    with_forecast = intersection(detected, expected)
    with_last = intersection(detected, last)
    forecast_iou = with_forecast / (area(detected) + area(expected) - with_forecast)
    last_iou = with_last / (area(detected) + 1 - with_last)
    overlaps = [forecast_iou, with_forecast / area(detected), with_forecast / area(expected), last_iou]
    features = [
        signed_log(10 * graph.offsets),
        signed_log(10 * residuals),
        signed_log(10 * (to_corners(detected) - to_corners(expected))),
        signed_log(jnp.abs(residuals) / scale[:, None]),
        jnp.stack(overlaps, axis=-1),
    ]
    return features, forecast_iou


def _estimate_camera_shift(
    graph: Graph, residuals: Float[Array, "N K 2"], scale: Float[Array, "N 2"], link_probs: Float[Array, "N K"]
) -> tuple[Float[Array, "N 2"], Float[Array, "N 2"]]:
    """Estimates the camera's motion for each track, as a robust mean of the residuals of its frame's other tracks.

    Args:
        graph: the frame, or frames.
        residuals: the (x, y) of each link's detection, less the track's forecast.
        scale: the forecast's uncertainty in x and y.
        link_probs: the probability of each link.

    Returns:
        The shift and its standard deviation. Like the arguments, they are in units of each track's own size.
    """
    size = jnp.exp(graph.log_size)  # converts to a unit that all tracks have in common
    shifts = residuals * size[:, None]
    std = ((scale + _MIN_FORECAST_SCALE) * size)[:, None]
    weights = link_probs[..., None] / std**2 / (1 + (shifts / std) ** 2 / _OUTLIER_SCALES**2)

    own_sums = sum_over_links(jnp.concatenate([weights, weights * shifts, weights * shifts**2], axis=-1))
    frame_sums = jax.ops.segment_sum(own_sums, graph.frame, len(own_sums))
    weight_sum, shift_sum, square_sum = jnp.split(frame_sums[graph.frame] - own_sums, 3, axis=1)
    total_weight = jnp.maximum(weight_sum, 0) + _ZERO_SHIFT_WEIGHT
    mean = shift_sum / total_weight
    variance = jnp.maximum(square_sum / total_weight - mean**2, 0) + 1 / total_weight
    return mean / size, jnp.sqrt(variance) / size


def _camera_features(
    residuals: Float[Array, "N K 2"], scale: Float[Array, "N 2"], shift: Float[Array, "N 2"], std: Float[Array, "N 2"]
) -> Float[Array, "N K 8"]:
    """Returns each link's residual once the camera's shift is taken out, and that shift with its uncertainty."""
    compensated = residuals - shift[:, None]
    estimate = jnp.concatenate([shift, std], axis=1)[:, None]
    relative_estimate = jnp.broadcast_to(estimate, (*residuals.shape[:2], 4)) / jnp.tile(scale[:, None], 2)
    features = [jnp.abs(compensated) / scale[:, None], 10 * compensated, relative_estimate]
    return signed_log(jnp.concatenate(features, axis=-1))


def _normalize_messages(sums: Float[Array, "*B 1+M"]) -> tuple[list[Array], Float[Array, "*B 1"]]:
    """Normalizes summed messages by z = 1 + their total weight.

    Args:
        sums: the total weight, then the weighted messages.

    Returns:
        The features [log(z) / 4, messages / z], and z.
    """
    normalizer = 1 + jnp.maximum(sums[..., :1], 0)
    return [jnp.log(normalizer) / 4, sums[..., 1:] / normalizer], normalizer
