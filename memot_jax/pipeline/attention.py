"""Following one of MeMOT's tracks up to a frame, to see what it recalls there."""

import collections
import contextlib

import jax
import numpy as np

from memot_jax.core.errors import InputError
from memot_jax.io.sources import Source
from memot_jax.models.memot import MeMOT
from memot_jax.pipeline.track import track_source
from memot_jax.tracking.tracker import Tracker
from memot_jax.visualize.attention import Moment, crop
from memot_jax.weights.trained import TrainedModel


def recall(
    source: Source, trained: TrainedModel, identity: int, number: int
) -> tuple[list[Moment], dict[str, np.ndarray]]:
    """The track's moments up to frame `number`, and that frame's attention over them."""
    model = trained.model
    if not isinstance(model, MeMOT):
        raise InputError("only MeMOT has short- and long-term attention; give one as --model")
    tracker, box = Tracker(trained, fps=source.fps), None
    moments: collections.deque[Moment] = collections.deque(maxlen=model.config.long_term + 1)
    before = tracker.memory
    with contextlib.closing(track_source(source, tracker)) as frames:
        for frame, tracks in frames:
            own = tracks.boxes[tracks.ids == identity]
            box = own[0] if len(own) else box
            if box is not None:
                moments.append(Moment(frame.number, crop(np.asarray(frame.image), box), seen=len(own) > 0))
            if frame.number == number:
                break
            before = tracker.memory
        else:
            raise InputError(f"{source.name} has no frame {number}")
    held = np.where(before.alive, before.ids, 0)
    if identity not in held[held > 0]:
        there = ", ".join(map(str, np.sort(held[held > 0]))) or "none"
        raise InputError(f"track {identity} is not in the memory that frame {number} reads; its tracks are {there}")
    weights = jax.jit(model.attention)(trained.params, before)
    if not weights:
        raise InputError(f"this model pools its memory ({model.config.aggregator}), and so has no attention to show")
    slot = (held == identity).argmax()
    return list(moments), {f"{name}-term": np.asarray(weights[name])[slot] for name in sorted(weights, reverse=True)}
