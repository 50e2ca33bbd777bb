"""Cutting a clip from a recording: which frames, and in a crowd which part of the picture."""

import numpy as np

from data_pipelines.boxes.recordings import Recording
from data_pipelines.boxes.stage import MOST_OBJECTS, Sightings, Stage
from memot_jax.io.detection_files import DetectionFile
from memot_jax.io.tables import Table

_CROWD = 55  # objects a frame, above which only a window is taken


def choose_frames(frames: range, length: int, max_interval: int, rng: np.random.Generator) -> np.ndarray:
    """Up to `length` of these frame numbers: at any rate, and either way round."""
    numbers = np.arange(frames.start, frames.stop, frames.step)
    kind = rng.random()
    interval = 1 if kind < 0.4 else rng.integers(1, max_interval * (1 if kind < 0.95 else 3) + 1)
    interval = int(np.clip(round(interval / frames.step), 1, max(len(numbers) // min(length, 16), 1)))
    numbers = numbers[rng.integers(interval) :: interval]
    if rng.random() < 0.1:  # a stream that drops frames
        numbers = numbers[(rng.random(len(numbers)) > rng.uniform(0.1, 0.6)) | (np.arange(len(numbers)) < 2)]
    # The ends of the recording are drawn as often as the middle.
    start = np.clip(rng.integers(-length // 2, max(len(numbers) - length // 2, 1)), 0, max(len(numbers) - length, 0))
    numbers = numbers[start : start + length]
    return numbers[::-1] if rng.random() < 0.4 else numbers


def cut(
    recording: Recording, frames: np.ndarray, found: DetectionFile | None, rng: np.random.Generator
) -> tuple[Stage, Sightings | None]:
    """The objects in these frames, and what `found` reports there. It ends early if too many identities pass."""
    when, rows = _rows(recording.objects, frames)
    labels = recording.objects[rows]
    window = _window(labels.boxes, len(frames), rng)
    inside = _within(labels.boxes, window)
    when, labels = when[inside], labels[inside]

    _, first, who = np.unique(labels.ids, return_index=True, return_inverse=True)
    who = np.argsort(np.argsort(first))[who]  # numbered as they appear
    length = max(int(when[who >= MOST_OBJECTS].min(initial=len(frames))), 1)
    kept = (when < length) & (who < MOST_OBJECTS)
    shape, cells = (length, int(who[kept].max(initial=0)) + 1), (when[kept], who[kept])
    times = np.abs(frames[:length] - frames[0]) / recording.fps
    stage = Stage(
        np.tile(np.array([0, 0, 1, 1], np.float32), (*shape, 1)), np.zeros(shape, bool), np.ones(shape), times
    )
    stage.boxes[cells], stage.present[cells], stage.visibility[cells] = (
        labels.boxes[kept],
        True,
        labels.visibility[kept],
    )
    return stage, _sightings(found, frames[:length], window) if found else None


def _sightings(found: DetectionFile, frames: np.ndarray, window: np.ndarray) -> Sightings:
    when, rows = _rows(found.table, frames)
    inside = _within(found.table.boxes[rows], window)
    when, rows = when[inside], rows[inside]
    cells = when, np.arange(len(when)) - np.searchsorted(when, when)
    shape = len(frames), int(cells[1].max(initial=0)) + 1
    features = np.zeros((len(found.table), 0)) if found.features is None else found.features
    out = Sightings(
        np.zeros((*shape, 4), np.float32),
        np.zeros(shape, np.float32),
        np.zeros(shape, bool),
        np.zeros((*shape, features.shape[1]), np.float32),
    )
    out.boxes[cells], out.scores[cells], out.valid[cells] = found.table.boxes[rows], found.table.scores[rows], True
    out.features[cells] = features[rows]
    return out


def _rows(table: Table, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row of these frames: its frame's place among them, and its own in the table."""
    starts, stops = table.frames.searchsorted(frames), table.frames.searchsorted(frames + 1)
    when = np.repeat(np.arange(len(frames)), stops - starts)
    return when, starts[when] + np.arange(len(when)) - np.searchsorted(when, when)


def _window(boxes: np.ndarray, frames: int, rng: np.random.Generator) -> np.ndarray:
    """The corners of the area to keep: all of it, or a part around a random object."""
    crowd = len(boxes) / frames
    if not len(boxes) or (crowd <= _CROWD and rng.random() > (0.5 if crowd > 25 else 0.1)):
        return np.array([-np.inf, -np.inf, np.inf, np.inf])
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    middle, scale = rng.choice(centres), np.ptp(centres, axis=0) + 1e-9
    share = min(rng.uniform(0.4, 0.9), rng.uniform(12, 45) / crowd)
    reach = scale * np.quantile((np.abs(centres - middle) / scale).max(axis=1), share)
    return np.concatenate([middle - reach, middle + reach])


def _within(boxes: np.ndarray, window: np.ndarray) -> np.ndarray:
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    return ((centres >= window[:2]) & (centres <= window[2:])).all(axis=1)
