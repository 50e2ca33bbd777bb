"""Collecting rollouts, as in DAgger: the model tracks labelled clips, and each frame becomes a training example."""

import functools
import math
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import numpy as np

from data_pipelines.batching import Example
from data_pipelines.boxes.clips import MAX_DETECTIONS, BoxClips, pad_clip
from data_pipelines.boxes.rollouts import Columns, Rollouts
from data_pipelines.boxes.types import MAX_OBJECTS
from memot_jax.models.protocol import Params, TrainsOnRollouts
from memot_jax.training.config import MAX_ROLLOUT_TRACKS
from memot_jax.weights.trained import TrainedModel


class _PaddedSize(NamedTuple):
    detections: int
    track_slots: int


SIMULATED_FEATURE_SIZE = 24  # the length of the re-ID features in a rollout
_CLIP_FRAMES = 224
_CHUNK_FRAMES = 32  # tracked in one call, so that a short clip does not cost as much as a long one
# A clip is padded to the first of these that it fits. Each costs a compilation.
_PADDED_SIZES = (
    _PaddedSize(16, 24),
    _PaddedSize(32, 48),
    _PaddedSize(48, 72),
    _PaddedSize(MAX_DETECTIONS, MAX_ROLLOUT_TRACKS),
)
_MIN_KEEP_PROB = 0.25  # of a frame, however low its loss
_TYPICAL_LOSS = 0.6  # of a frame's associations; a clip with a higher mean is drawn less often
_EPSILON = 1e-6


def collect_rollouts(
    trained: TrainedModel, clips: BoxClips, frame_count: int, seed: tuple[int, ...], threads: int
) -> Rollouts:
    """Tracks random clips, and returns a sample of their frames as training examples.

    Args:
        trained: a model that `TrainsOnRollouts`, with its current parameters.
        clips: where the clips come from.
        frame_count: about how many frames to track. There are fewer if the recordings are shorter than a clip.
        seed: it decides the clips and the sample.
        threads: the number of clips to track at once. The result does not depend on it.
    """

    def collect_one(index: int) -> Rollouts:
        rng = np.random.default_rng([*seed, index, 1])  # the 1 sets it apart from the generators of the batches
        examples, losses = _track_clip(trained, clips.clip(_CLIP_FRAMES, rng))
        return _sample_frames(examples, losses, rng)

    clip_count = math.ceil(frame_count / _CLIP_FRAMES)
    with ThreadPoolExecutor(threads) as pool:
        return Rollouts.concatenate(list(pool.map(collect_one, range(clip_count))))


def _track_clip(trained: TrainedModel, clip: Example) -> tuple[dict[str, Columns], np.ndarray]:
    """Returns the training examples of a clip's T frames, stacked and padded, and their [T] losses."""
    length, detection_count = clip["scores"].shape
    size = next(size for size in _PADDED_SIZES if size.detections >= detection_count)
    clip = pad_clip(clip, _CLIP_FRAMES, size.detections, MAX_OBJECTS)
    state = trained.place(_initial_state(trained.model, size.track_slots))
    outputs = []
    for start in range(0, length, _CHUNK_FRAMES):
        chunk = {key: array[start : start + _CHUNK_FRAMES] for key, array in clip.items()}
        state, chunk_outputs = _label_rollout(trained.model, trained.params, state, chunk)
        outputs.append(chunk_outputs)
    examples, losses = jax.tree.map(lambda *chunks: np.concatenate(chunks)[:length], *outputs)
    return examples, losses


def _sample_frames(examples: dict[str, Columns], losses: np.ndarray, rng: np.random.Generator) -> Rollouts:
    """Keeps some of a clip's frames, by importance sampling.

    Most frames are easy, so a frame is more likely to be kept the higher its loss is. Dividing its weight by that
    probability leaves the expected loss unchanged.
    """
    mean_loss = losses.mean()
    keep_probs = np.clip(losses / (2 * mean_loss + _EPSILON), _MIN_KEEP_PROB, 1)
    keep_probs[:2] = 1  # the first frames, in which every track is new, are rare and unlike the others
    kept = rng.random(len(losses)) < keep_probs
    # One more mistake lowers a score less in a clip that is full of them, so such a clip counts for less.
    sampling_weight = min(1, (_TYPICAL_LOSS / (mean_loss + _EPSILON)) ** 0.5)
    return Rollouts.of(examples["tracks"], examples["detections"], kept / keep_probs, sampling_weight)


@functools.partial(jax.jit, static_argnames=("model", "track_slots"))
def _initial_state(model: TrainsOnRollouts, track_slots: int) -> Any:
    return model.initial_rollout_state(track_slots, SIMULATED_FEATURE_SIZE, MAX_OBJECTS)


@functools.partial(jax.jit, static_argnames="model")
def _label_rollout(model: TrainsOnRollouts, params: Params, state: Any, frames: Mapping[str, jax.Array]) -> Any:
    return model.label_rollout(params, state, frames)
