"""Random labelled clips of detections. Each is a pure function of its random generator."""

from collections.abc import Sequence

import numpy as np

from data_pipelines.boxes import motion, simulation
from data_pipelines.boxes.config import BoxDataConfig
from data_pipelines.boxes.cutting import choose_frames, cut
from data_pipelines.boxes.recordings import Recording
from data_pipelines.boxes.stage import Sightings, Stage, identify, log_uniform
from memot_jax.core.limits import MAX_FRAME
from memot_jax.io.detection_files import DetectionFile

Clip = dict[str, np.ndarray]
MOST_DETECTIONS = 80  # a frame; the least sure are dropped


class BoxClips:
    """Draws clips from recordings, with real or simulated detections.

    With `real_features`, a clip has the features of its detections, where they are `feature_size` wide. Without, some
    clips have made-up features of that size. All other features are zero.
    """

    def __init__(
        self, recordings: Sequence[Recording], config: BoxDataConfig, feature_size: int, real_features: bool
    ) -> None:
        self._recordings = [r for r in recordings if len(r.training) > 1 and len(r.objects)]
        self._config, self._feature_size, self._real_features = config, feature_size, real_features
        weights = np.array([r.group.weight * len(r.training) for r in self._recordings])
        self._chances = weights / weights.sum()

    def __len__(self) -> int:
        """The number of frames that clips are cut from."""
        return sum(len(recording.training) for recording in self._recordings)

    def clip(self, length: int, rng: np.random.Generator) -> Clip:
        """A clip of T frames, `length` at most, with D detections and G objects. Boxes are corners.

        It has `elapsed` [T]; `boxes` [T, D, 4], which are zero for padding, `scores`, `features` and `identities`
        (-1 for a false box); and `truth` [T, G, 4], `present`, and `returns`, which is "present now or later".
        """
        recording = self.choose(rng)
        invented = recording is None
        stage, sightings = self._real(recording, length, rng) if recording else self._invented(length, rng)
        sightings = simulation.rescore(sightings, rng).best(MOST_DETECTIONS)
        identities = identify(stage, sightings)
        if rng.random() < (0.8 if invented else 0.25):
            every = log_uniform(rng, 2, 10) if invented else log_uniform(rng, 5, 40)
            sightings = simulation.interrupt(stage, sightings, identities, every, rng)
        valid, features = sightings.valid, sightings.features
        if not self._real_features and rng.random() < self._config.appearance:
            features = simulation.appearance(stage, sightings, self._feature_size, rng)
        elif not self._real_features or features.shape[-1] != self._feature_size:
            features = np.zeros((*valid.shape, self._feature_size), np.float32)

        scale, shift = motion.camera(stage, rng) if rng.random() < 0.2 else (np.ones(1), np.zeros(1))
        boxes, truth = (x * scale + shift for x in (sightings.boxes, stage.boxes))
        if rng.random() < 0.5:
            width = truth[stage.present].max(initial=0, axis=0)[2]
            boxes, truth = (x[..., [2, 1, 0, 3]] * [-1, 1, -1, 1] + [width, 0, width, 0] for x in (boxes, truth))
        # Faster and slower motion; and now and then a frame rate that the user has got quite wrong.
        haste = np.exp(0.2 * rng.normal()) if rng.random() < 0.93 else log_uniform(rng, 0.2, 3)
        elapsed = np.diff(stage.times, prepend=-stage.times[min(1, len(stage.times) - 1)]) * haste
        return {
            "elapsed": elapsed.astype(np.float32),
            "boxes": (boxes * valid[..., None]).astype(np.float32),
            "scores": sightings.scores,
            "features": features,
            "identities": np.where(valid, identities, -1),
            "truth": truth.astype(np.float32),
            "present": stage.present,
            "returns": np.logical_or.accumulate(stage.present[::-1])[::-1],
        }

    def choose(self, rng: np.random.Generator) -> Recording | None:
        """A clip's first draw: its recording, or None for made-up motion."""
        if rng.random() < self._config.invented:
            return None
        return self._recordings[rng.choice(len(self._recordings), p=self._chances)]

    def _invented(self, length: int, rng: np.random.Generator) -> tuple[Stage, Sightings]:
        stage = motion.invent(length, rng)
        return stage, simulation.simulate(stage, rng, perfect=rng.random() < 0.65)

    def _real(self, recording: Recording, length: int, rng: np.random.Generator) -> tuple[Stage, Sightings]:
        found: DetectionFile | None = None
        if recording.detection_files and rng.random() >= recording.group.simulated:
            rows = np.array(
                [
                    len(each.table) / max(len(each.detector_frames_in(range(1, MAX_FRAME))), 1) + 1e-3
                    for each in recording.detection_files
                ]
            )
            found = recording.detection_files[rng.choice(len(rows), p=rows / rows.sum())]
            found = found if found.detector_frames_in(recording.training) else None
        usable = found.detector_frames_in(recording.training) if found else recording.training
        frames = choose_frames(usable, length, self._config.max_interval, rng)
        stage, sightings = cut(recording, frames, found, rng)
        if sightings:
            return stage, simulation.roughen(sightings, rng) if rng.random() < 0.5 else sightings
        stage = motion.reshuffle(stage, rng) if rng.random() < 0.3 else stage
        return stage, simulation.simulate(stage, rng, perfect=rng.random() < 0.04)


def pad(clip: Clip, frames: int, detections: int, objects: int) -> Clip:
    """The clip at these sizes. Detections and objects past them are cut."""
    widths = dict.fromkeys(("boxes", "scores", "features", "identities"), detections)
    padded = {}
    for name, x in clip.items():
        shape = (frames, widths.get(name, objects), *x.shape[2:])[: x.ndim]
        part = tuple(slice(min(a, b)) for a, b in zip(shape, x.shape, strict=True))
        padded[name] = np.full(shape, -1 if name == "identities" else 0, x.dtype)
        padded[name][part] = x[part]
    padded["identities"][padded["identities"] >= objects] = -1
    return padded
