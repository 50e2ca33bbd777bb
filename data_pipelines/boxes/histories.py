"""A tracker's own histories: frames that it saw, stored without padding, and packed side by side into examples."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from memot_jax.core.files import atomic_write

Arrays = dict[str, np.ndarray]


@dataclasses.dataclass(frozen=True)
class Histories:
    """Some frames' rows, one frame after another. A track's `nearest` counts within its frame's detections."""

    tracks: Arrays
    detections: Arrays
    frames: Arrays  # the number of `tracks` and of `detections` in each, its `weight`, and its `share` of the draws

    @classmethod
    def of(
        cls, tracks: Mapping[str, np.ndarray], detections: Mapping[str, np.ndarray], weight: np.ndarray, share: float
    ) -> "Histories":
        """From padded [T, rows, ...] arrays: the `alive` and `valid` rows of the frames whose `weight` is above 0."""
        kept = (weight > 0) & (tracks["alive"].any(axis=1) | detections["valid"].any(axis=1))
        alive, valid = tracks["alive"] & kept[:, None], detections["valid"] & kept[:, None]
        place = np.maximum(valid.cumsum(axis=1) - 1, 0)
        nearest = place[np.arange(len(place))[:, None, None], tracks["nearest"]].astype(np.int32)
        return cls(
            {name: _small(x[alive]) for name, x in {**tracks, "nearest": nearest}.items()},
            {name: _small(x[valid]) for name, x in detections.items()},
            {
                "tracks": alive.sum(axis=1)[kept],
                "detections": valid.sum(axis=1)[kept],
                "weight": weight[kept],
                "share": np.full(kept.sum(), share),
            },
        )

    @classmethod
    def join(cls, parts: Sequence["Histories"]) -> "Histories":
        """All their frames."""
        sections = ([getattr(part, field.name) for part in parts] for field in dataclasses.fields(cls))
        return cls(*({name: np.concatenate([x[name] for x in each]) for name in each[0]} for each in sections))

    @classmethod
    def read(cls, path: Path) -> "Histories":
        """What `write` wrote."""
        sections: dict[str, Arrays] = {field.name: {} for field in dataclasses.fields(cls)}
        with np.load(path) as file:
            for key in file:
                section, name = key.split(".")
                sections[section][name] = file[key]
        return cls(**sections)

    def write(self, path: Path) -> None:
        """Save them, whole or not at all."""
        arrays = {f"{section}.{name}": x for section, each in vars(self).items() for name, x in each.items()}
        with atomic_write(path) as partial:
            np.savez(partial, **arrays)


class Packer:
    """Fills examples of a fixed size with random frames, so that next to nothing is spent on padding."""

    def __init__(self, histories: Histories, rows: int) -> None:
        self._histories, self._rows = histories, rows
        self._counts = np.stack([histories.frames["tracks"], histories.frames["detections"]])
        self._starts = self._counts.cumsum(axis=1) - self._counts
        self._shares = histories.frames["share"].cumsum()
        self._weight = (histories.frames["weight"] / histories.frames["weight"].mean()).astype(np.float32)

    def pack(self, rng: np.random.Generator) -> Arrays:
        """`rows` tracks and as many detections, each with its frame's weight; which is 0 in the rows left over."""
        frames = self._shares.searchsorted(rng.uniform(0, self._shares[-1], self._rows))
        frames = frames[(self._counts[:, frames].cumsum(axis=1) <= self._rows).all(axis=0)]
        counts = self._counts[:, frames]
        firsts = counts.cumsum(axis=1) - counts
        pack: Arrays = {}
        for side, (kind, arrays) in enumerate(
            [("track", self._histories.tracks), ("detection", self._histories.detections)]
        ):
            frame = np.repeat(np.arange(len(frames)), counts[side])
            rows = np.arange(len(frame)) + (self._starts[side, frames] - firsts[side])[frame]
            part = {name: x[rows] for name, x in arrays.items()} | {f"{kind}_weight": self._weight[frames][frame]}
            if kind == "track":
                nearest = np.minimum(part["nearest"] + firsts[1, frame, None], self._rows - 1)
                part |= {"frame": frame.astype(np.int32), "nearest": nearest.astype(np.int32)}
            pack |= {name: _padded(x, self._rows) for name, x in part.items()}
        return pack


def _small(x: np.ndarray) -> np.ndarray:
    return x.astype(np.float16) if x.dtype == np.float32 else x


def _padded(x: np.ndarray, rows: int) -> np.ndarray:
    out = np.zeros((rows, *x.shape[1:]), x.dtype)
    out[: len(x)] = x
    return out
