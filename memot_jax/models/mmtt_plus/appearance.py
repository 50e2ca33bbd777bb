"""How MMTT+ compares re-ID features: with each track's past, and with what is usual in this video.

A distance here is log(1 - cosine similarity). Features that are all much alike, as colour histograms are, only shift it
by a constant. The network gets it relative to the distances of this video's matches and of its other objects. From
those it can tell how far to trust the features, whatever made them.

Each track has two templates to compare with: `TrackState.appearance`, its mean feature over the last second or so, and
`TrackAppearance.long_term`, which an occlusion barely changes. An axis of length 2 is over them, in that order.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import jax.numpy as jnp
from flax import struct

from memot_jax.models.layers import l2_normalize
from memot_jax.models.mmtt_plus.graph import signed_log
from memot_jax.models.mmtt_plus.running_mean import RunningMean, std

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float, Int

_MIN_COSINE_DISTANCE = 1e-4  # keeps the logarithm finite, and above float32's rounding
_MIN_DISTANCE_STD = 0.1
_MAX_LEAD = 3.0  # the most by which a track can be closer to a detection than its best rival is


class DistanceStats(NamedTuple):
    """What is averaged over a set of links: the distance from each of the two templates, and its square."""

    recent: Array
    recent_squared: Array
    long_term: Array
    long_term_squared: Array


class Distances(NamedTuple):
    """The comparison of each track with its K candidate detections."""

    values: Float[Array, "N K 2"]
    rivals: Float[Array, "N K 2"]  # the distance of that detection from the nearest of the other tracks
    is_known: Bool[Array, "N K"]  # False where the track or the detection has no feature


@struct.dataclass
class TrackAppearance:
    """What a track keeps of its re-ID features over several seconds. Observations count by their weights."""

    long_term: Float[Array, "N F"]  # the mean feature
    match_distances: Float[Array, "N 2"]  # the mean distance of its own detections, times `match_weight`
    match_weight: Float[Array, " N"]  # from 0, before its first match, towards 1

    @classmethod
    def start(cls, features: Float[Array, "N F"]) -> TrackAppearance:
        """Returns the appearance of new tracks."""
        return cls(features, jnp.zeros((len(features), 2)), jnp.zeros(len(features)))

    def add(self, features: Float[Array, "N F"], recent: Float[Array, "N F"], rate: Array) -> TrackAppearance:
        """Returns the appearance after one more observation of every track.

        Args:
            features: the observations' features, L2-normalized.
            recent: the tracks' other template, before this observation.
            rate: [N] the share of each mean that the observation takes.
        """
        similarities = (_templates(recent, self.long_term) * features).sum(axis=-1).T
        match_rate = rate * (similarities[:, 0] != 0)
        return TrackAppearance(
            long_term=self.long_term + rate[:, None] * (features - self.long_term),
            match_distances=self.match_distances + match_rate[:, None] * (_log(similarities) - self.match_distances),
            match_weight=self.match_weight + match_rate * (1 - self.match_weight),
        )


@struct.dataclass
class SceneAppearance:
    """The distances that are usual in one video."""

    matches: RunningMean[DistanceStats]  # of a track from its own detection
    others: RunningMean[DistanceStats]  # of a matched track from the detections that other tracks matched

    @classmethod
    def empty(cls) -> SceneAppearance:
        """Returns the statistics before the first frame."""
        return cls(RunningMean.empty(DistanceStats), RunningMean.empty(DistanceStats))

    def add(
        self, distances: Distances, match_weights: Float[Array, "N K"], other_weights: Array, elapsed: Array
    ) -> SceneAppearance:
        """Returns the statistics with one frame's links added, each to the two means by its two weights."""
        recent, long_term = jnp.unstack(distances.values, axis=-1)
        samples = DistanceStats(recent, recent**2, long_term, long_term**2)
        return SceneAppearance(
            matches=self.matches.add(samples, match_weights * distances.is_known, elapsed),
            others=self.others.add(samples, other_weights * distances.is_known, elapsed),
        )


def compare(
    recent: Float[Array, "N F"],
    tracks: TrackAppearance,
    is_rival: Bool[Array, " N"],
    features: Float[Array, "D F"],
    nearest: Int[Array, "N K"],
) -> Distances:
    """Measures the distances of each track from its candidate detections.

    Args:
        recent: each track's recent mean feature.
        tracks: the rest of their appearance.
        is_rival: the tracks that count as rivals of the others.
        features: the detections' features, L2-normalized.
        nearest: each track's candidates.
    """
    templates = _templates(recent, tracks.long_term)
    all_similarities = jnp.einsum("tnf,df->ndt", templates, features, precision="highest")
    similarities = jnp.take_along_axis(all_similarities, nearest[..., None], axis=1)

    # A link's rival is the track that is most like its detection or, for that track itself, the runner-up.
    rival_similarities = jnp.where(is_rival[:, None, None], all_similarities, -1)
    slots = jnp.arange(len(nearest))[:, None, None]
    best_slots = rival_similarities.argmax(axis=0)
    best = rival_similarities.max(axis=0)
    runner_up = jnp.where(slots == best_slots, -1, rival_similarities).max(axis=0)
    rivals = jnp.where(slots == best_slots[nearest], runner_up[nearest], best[nearest])
    return Distances(_log(similarities), _log(rivals), is_known=similarities[..., 0] != 0)


def link_features(distances: Distances, tracks: TrackAppearance, scene: SceneAppearance) -> Float[Array, "N K _"]:
    """Returns the network's description of each link's appearance. The first column is 1 where there is any."""
    values = distances.values
    match_mean, match_std = _mean_and_std(scene.matches)
    other_mean, other_std = _mean_and_std(scene.others)
    has_matches = scene.matches.has_samples
    has_others = scene.others.has_samples
    own_mean = tracks.match_distances / (tracks.match_weight[:, None] + 1e-9)
    has_own = (tracks.match_weight > 0)[:, None]

    of_links = [
        values - match_mean,
        (values - match_mean) / match_std,
        (values - other_mean) * has_others,
        (values - other_mean) / other_std * has_others,
        (values - own_mean[:, None]) * has_own[:, None],
        jnp.clip(distances.rivals - values, max=_MAX_LEAD),
    ]
    of_tracks = jnp.concatenate([(own_mean - match_mean) * has_own, tracks.match_weight[:, None]], axis=1)
    of_scene = jnp.concatenate(
        [
            (other_mean - match_mean) * has_others,  # how well the features tell objects apart
            (match_mean[1:] - match_mean[:1]),  # how much an object's features drift
            match_std,
            other_std,
            jnp.log1p(jnp.stack([scene.matches.weight, scene.others.weight])),
        ]
    )
    columns = [
        *of_links,
        jnp.broadcast_to(of_tracks[:, None], (*values.shape[:2], of_tracks.shape[-1])),
        jnp.broadcast_to(of_scene, (*values.shape[:2], len(of_scene))),
    ]
    features = 2 * signed_log(jnp.concatenate(columns, axis=-1))
    is_known = distances.is_known[..., None] & has_matches  # until then, nothing tells how far to trust a distance
    return jnp.concatenate([is_known, jnp.where(is_known, features, 0)], axis=-1)


def _templates(recent: Float[Array, "N F"], long_term: Float[Array, "N F"]) -> Float[Array, "2 N F"]:
    return l2_normalize(jnp.stack([recent, long_term]))


def _log(similarities: Array) -> Array:
    """Converts cosine similarities to distances."""
    return jnp.log(jnp.maximum(1 - similarities, 0) + _MIN_COSINE_DISTANCE)


def _mean_and_std(running: RunningMean[DistanceStats]) -> tuple[Float[Array, " 2"], Float[Array, " 2"]]:
    stats = running.mean
    mean = jnp.stack([stats.recent, stats.long_term])
    mean_square = jnp.stack([stats.recent_squared, stats.long_term_squared])
    return mean, std(mean, mean_square) + _MIN_DISTANCE_STD
