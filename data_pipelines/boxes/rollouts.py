"""A tracker's labelled rollouts: stored without padding, and packed side by side into training examples."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

import numpy as np

from data_pipelines.batching import Example
from memot_jax.core.arrays import pad_to
from memot_jax.core.files import atomic_write

type Columns = dict[str, np.ndarray]  # named arrays whose first axes have the same length

# The fields that have an entry for each frame, and their keys in a file. Changing one would stop runs from resuming.
_FRAME_KEYS = {
    "track_counts": "frames.tracks",
    "detection_counts": "frames.detections",
    "loss_weights": "frames.weight",
    "sampling_weights": "frames.share",
}


@dataclasses.dataclass(frozen=True)
class Rollouts:
    """The training examples of S frames from rollouts, with one frame's rows after another's.

    Attributes:
        tracks: a row for each track. Its `nearest` holds indices into the detections of its own frame.
        detections: a row for each detection.
        track_counts: [S] the number of tracks in each frame.
        detection_counts: [S] the number of detections in each frame.
        loss_weights: [S] the factor on each frame's loss.
        sampling_weights: [S] how often each frame is drawn, relative to the others.
    """

    tracks: Columns
    detections: Columns
    track_counts: np.ndarray
    detection_counts: np.ndarray
    loss_weights: np.ndarray
    sampling_weights: np.ndarray

    @classmethod
    def of(
        cls,
        tracks: Mapping[str, np.ndarray],
        detections: Mapping[str, np.ndarray],
        loss_weights: np.ndarray,
        sampling_weight: float,
    ) -> Self:
        """Strips the padding from one rollout, and stores its floats as float16.

        Args:
            tracks: [T, N, ...] arrays, of which `alive` marks the rows to keep.
            detections: [T, D, ...] arrays, of which `valid` marks the rows to keep.
            loss_weights: [T]. Frames of weight 0 are dropped, as are frames with no rows.
            sampling_weight: how often each of these frames is drawn.
        """
        kept = (loss_weights > 0) & (tracks["alive"].any(axis=1) | detections["valid"].any(axis=1))
        alive = tracks["alive"] & kept[:, None]
        valid = detections["valid"] & kept[:, None]
        unpadded_rows = np.maximum(valid.cumsum(axis=1) - 1, 0)
        frames = np.arange(len(valid))[:, None, None]
        tracks = {**tracks, "nearest": unpadded_rows[frames, tracks["nearest"]].astype(np.int32)}
        return cls(
            tracks={name: _to_half_precision(array[alive]) for name, array in tracks.items()},
            detections={name: _to_half_precision(array[valid]) for name, array in detections.items()},
            track_counts=alive.sum(axis=1)[kept],
            detection_counts=valid.sum(axis=1)[kept],
            loss_weights=loss_weights[kept],
            sampling_weights=np.full(kept.sum(), sampling_weight),
        )

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Joins the frames of one or more parts, in the order given."""
        return cls(
            tracks=_concatenate_columns([part.tracks for part in parts]),
            detections=_concatenate_columns([part.detections for part in parts]),
            **{field: np.concatenate([getattr(part, field) for part in parts]) for field in _FRAME_KEYS},
        )

    @classmethod
    def read(cls, path: Path) -> Self:
        """Loads a file that `write` saved."""
        with np.load(path) as file:

            def columns(prefix: str) -> Columns:
                return {key.removeprefix(prefix): file[key] for key in file if key.startswith(prefix)}

            per_frame = {field: file[key] for field, key in _FRAME_KEYS.items()}
            return cls(tracks=columns("tracks."), detections=columns("detections."), **per_frame)

    def write(self, path: Path) -> None:
        """Saves the arrays as an .npz file, whole or not at all."""
        arrays = {f"tracks.{name}": array for name, array in self.tracks.items()}
        arrays |= {f"detections.{name}": array for name, array in self.detections.items()}
        arrays |= {key: getattr(self, field) for field, key in _FRAME_KEYS.items()}
        with atomic_write(path) as partial:
            np.savez(partial, allow_pickle=False, **arrays)


class Packer:
    """Fills training examples of a fixed size with random frames, so that little compute is spent on padding.

    Args:
        rollouts: the frames to draw from.
        rows: the number of tracks, and of detections, in an example.
    """

    def __init__(self, rollouts: Rollouts, rows: int) -> None:
        self._rollouts = rollouts
        self._rows = rows
        self._track_starts = _starts(rollouts.track_counts)
        self._detection_starts = _starts(rollouts.detection_counts)
        self._cumulative_weights = rollouts.sampling_weights.cumsum()
        self._loss_weights = (rollouts.loss_weights / rollouts.loss_weights.mean()).astype(np.float32)

    def pack(self, rng: np.random.Generator) -> Example:
        """Draws frames until the next one does not fit.

        Returns:
            The tracks' and detections' arrays, padded to `rows`, in which `nearest` indexes the example's detections.
            `frame` is the index of each track's frame in the example. `track_weight` and `detection_weight` are each
            row's loss weight, which is 0 for padding.
        """
        rollouts = self._rollouts
        frames = self._cumulative_weights.searchsorted(rng.uniform(0, self._cumulative_weights[-1], self._rows))
        rows_needed = np.maximum(rollouts.track_counts[frames].cumsum(), rollouts.detection_counts[frames].cumsum())
        frames = frames[rows_needed <= self._rows]
        track_counts = rollouts.track_counts[frames]
        detection_counts = rollouts.detection_counts[frames]

        example = _gather(rollouts.tracks, self._track_starts[frames], track_counts)
        example |= _gather(rollouts.detections, self._detection_starts[frames], detection_counts)
        example["track_weight"] = np.repeat(self._loss_weights[frames], track_counts)
        example["detection_weight"] = np.repeat(self._loss_weights[frames], detection_counts)
        example["frame"] = np.repeat(np.arange(len(frames), dtype=np.int32), track_counts)
        nearest = example["nearest"] + _starts(detection_counts)[example["frame"], None]
        example["nearest"] = np.minimum(nearest, self._rows - 1).astype(np.int32)
        return {name: pad_to(array, (self._rows, *array.shape[1:])) for name, array in example.items()}


def _starts(counts: np.ndarray) -> np.ndarray:
    """Returns the first row of each of some consecutive blocks that have these lengths."""
    return counts.cumsum() - counts


def _gather(columns: Columns, starts: np.ndarray, counts: np.ndarray) -> Columns:
    """Returns the blocks of rows that have these starts and lengths, one after another."""
    rows = np.arange(counts.sum()) + np.repeat(starts - _starts(counts), counts)
    return {name: array[rows] for name, array in columns.items()}


def _concatenate_columns(parts: Sequence[Columns]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _to_half_precision(array: np.ndarray) -> np.ndarray:
    return array.astype(np.float16) if array.dtype == np.float32 else array
