"""The stage that turns labelled clips into a model's own histories."""

import functools
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np

from data_pipelines.boxes.clips import MOST_DETECTIONS, BoxClips, pad
from data_pipelines.boxes.histories import Histories
from data_pipelines.boxes.stage import MOST_OBJECTS
from memot_jax.models.protocol import Params, TrainsOnRollouts
from memot_jax.training.config import MOST_TRACKS
from memot_jax.weights.trained import TrainedModel

FEATURE_SIZE = 24  # of the made-up features
_CLIP_FRAMES, _CHUNK_FRAMES = 224, 32
_SIZES = ((16, 24), (32, 48), (48, 72), (MOST_DETECTIONS, MOST_TRACKS))  # detections and slots; each is compiled once
# Most frames are easy. One is kept by chance, more surely the greater its loss, and weighted to make up for the rest.
_LEAST_CHANCE = 0.25
_USUAL_LOSS = 0.6  # of the links of a frame


def make_histories(
    trained: TrainedModel, clips: BoxClips, frames: int, seed: tuple[int, ...], threads: int
) -> Histories:
    """Track random clips, of up to about this many frames in all. The result does not depend on `threads`."""

    def one(index: int) -> Histories:
        return _track(trained, clips, np.random.default_rng([*seed, index, 1]))

    with ThreadPoolExecutor(threads) as pool:
        return Histories.join(list(pool.map(one, range(-(-frames // _CLIP_FRAMES)))))


def _track(trained: TrainedModel, clips: BoxClips, rng: np.random.Generator) -> Histories:
    clip = clips.clip(_CLIP_FRAMES, rng)
    length, found = clip["scores"].shape
    detections, slots = next(size for size in _SIZES if size[0] >= found)
    clip = pad(clip, _CLIP_FRAMES, detections, MOST_OBJECTS)
    carry, chunks = jax.device_put(_start(trained.model, slots), jax.tree.leaves(trained.params)[0].sharding), []
    for start in range(0, length, _CHUNK_FRAMES):
        chunk = {name: x[start : start + _CHUNK_FRAMES] for name, x in clip.items()}
        carry, lessons = _teach(trained.model, trained.params, carry, chunk)
        chunks.append(lessons)
    lesson, loss = jax.tree.map(lambda *parts: np.concatenate(parts)[:length], *chunks)

    chance = np.clip(loss / (2 * loss.mean() + 1e-6), _LEAST_CHANCE, 1)
    chance[:2] = 1  # rare, and unlike the others
    # One more mistake costs a score less in a clip that is full of them, so such a clip counts for less.
    share = min(1, (_USUAL_LOSS / (loss.mean() + 1e-6)) ** 0.5)
    return Histories.of(lesson["tracks"], lesson["detections"], (rng.random(length) < chance) / chance, share)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _start(model: TrainsOnRollouts, slots: int) -> Any:
    return model.initial_rollout_state(slots, FEATURE_SIZE, MOST_OBJECTS)


@functools.partial(jax.jit, static_argnums=0)
def _teach(model: TrainsOnRollouts, params: Params, carry: Any, frames: dict[str, jax.Array]) -> Any:
    return model.label_rollout(params, carry, frames)
