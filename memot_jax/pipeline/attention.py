"""Replaying a video up to one frame, to get the attention that a MeMOT track pays to its memory there."""

import collections
import contextlib

import jax
import numpy as np
from PIL import Image

from memot_jax.core.errors import InputError
from memot_jax.io.source import Source
from memot_jax.models.memot import MeMOT
from memot_jax.pipeline.track import track_source
from memot_jax.tracking.tracker import Tracker
from memot_jax.visualize.attention import CROP_SIZE, TrackCrop
from memot_jax.visualize.crops import crop_to_fit
from memot_jax.weights.trained import TrainedModel


def replay_attention(
    source: Source, trained: TrainedModel, track_id: int, frame_number: int
) -> tuple[list[TrackCrop], dict[str, np.ndarray]]:
    """Tracks a source up to a frame, and returns one track's crops and attention weights for `draw_attention`.

    Args:
        source: a source with images.
        trained: a MeMOT whose memory encoder uses attention.
        track_id: a track that is in the memory when the frame is read.
        frame_number: the frame, from 1.

    Returns:
        The track's crops as far back as its memory reaches, ending with that frame's, and the weights, newest
        first, under "short-term" and "long-term".
    """
    model = trained.model
    if not isinstance(model, MeMOT):
        raise InputError("only MeMOT has short- and long-term attention; give one as --model")
    tracker = Tracker(trained, fps=source.fps)
    crops: collections.deque[TrackCrop] = collections.deque(maxlen=model.config.long_term + 1)
    last_box = None
    memory = tracker.memory  # as it was before the current frame
    with contextlib.closing(track_source(source, tracker)) as tracked_frames:
        for frame, tracks in tracked_frames:
            boxes = tracks.boxes[tracks.ids == track_id]
            is_tracked = len(boxes) > 0
            if is_tracked:
                last_box = boxes[0]
            if last_box is not None:
                image = Image.fromarray(np.asarray(frame.image))
                crops.append(TrackCrop(frame.number, crop_to_fit(image, last_box, CROP_SIZE), is_tracked))
            if frame.number == frame_number:
                break
            memory = tracker.memory
        else:
            raise InputError(f"{source.name} has no frame {frame_number}")

    slot_ids = np.where(memory.alive, memory.ids, 0)
    live_ids = np.sort(slot_ids[slot_ids > 0])
    if track_id not in live_ids:
        listed = ", ".join(map(str, live_ids)) or "none"
        raise InputError(
            f"track {track_id} is not in the memory that frame {frame_number} reads; its tracks are {listed}"
        )
    weights = jax.jit(model.attention)(trained.params, memory)
    if not weights:
        raise InputError(f"this model pools its memory ({model.config.aggregator}), and so has no attention to show")
    slot = np.argmax(slot_ids == track_id)
    short_term_first = sorted(weights, reverse=True)
    return list(crops), {f"{name}-term": np.asarray(weights[name])[slot] for name in short_term_first}
