"""The stage that runs the built-in detector over training frames, once, and keeps what it finds."""

import dataclasses
import hashlib
from pathlib import Path

import numpy as np

from data_pipelines.atomic import replacing
from data_pipelines.benchmarks import video_name
from data_pipelines.boxes.config import BoxDataConfig, matches
from data_pipelines.boxes.recordings import Recording
from data_pipelines.detections import DetectionFile
from data_pipelines.errors import InputError
from data_pipelines.images import list_images, read_image
from data_pipelines.sequences import Sequence
from data_pipelines.tables import Table
from memot_jax.terminal import console, progress_bar
from memot_jax.tracking import calibration
from memot_jax.tracking.detector import DEFAULT_DETECTOR, Detector
from memot_jax.weights.hub import UnavailableError

_FIELDS = ("boxes", "scores", "classes", "features")


def with_detections(recordings: list[Recording], config: BoxDataConfig) -> list[Recording]:
    """The recordings, with the detector's output added to those that the config names and that have frames."""

    def extended(recording: Recording) -> Recording:
        if not (matches(recording.name, config.detect) and list_images(recording.sequence.image_folder)):
            return recording
        frames = range(recording.training.start, recording.development.stop, config.detect_every)
        return dataclasses.replace(recording, found=(*recording.found, detect(recording.sequence, frames, config)))

    return [extended(recording) for recording in recordings]


def detect(sequence: Sequence, frames: range, config: BoxDataConfig) -> DetectionFile:
    """The detector's output on these frames, from the cache unless they have changed."""
    files, name = sequence.images(), video_name(sequence.name)
    chosen = {number: files[number - 1] for number in frames}
    stamps = [(number, file.stat().st_size, file.stat().st_mtime_ns) for number, file in chosen.items()]
    recipe = DEFAULT_DETECTOR, calibration.WEIGHTS.tolist(), config.detect_classes, stamps
    digest = hashlib.sha256(repr(recipe).encode()).hexdigest()[:16]
    path = Path(config.cache).expanduser() / f"{name}-{digest}.npz"
    if not path.is_file():
        console.print(f"Detecting in {len(chosen)} frames of {name}; later runs will reuse {path}")
        try:
            _write(path, Detector(config.detect_classes, precision="float32"), chosen)  # the same on every machine
        except UnavailableError as error:
            raise InputError(f"{error.__cause__}. To train without the detector, add --config.data.detect=") from error
    with np.load(path) as saved:
        frames, boxes, scores, classes, features = (saved[name] for name in ("frames", *_FIELDS))
    table = Table(frames, np.arange(len(frames)), boxes, scores, classes, np.ones(len(frames)))
    return DetectionFile(path, table, features)


def _write(path: Path, detector: Detector, files: dict[int, Path]) -> None:
    with progress_bar() as bar:
        found = [detector(np.asarray(read_image(file))) for file in bar.track(files.values(), description="detecting")]
    arrays = {name: np.concatenate([getattr(frame, name) for frame in found]) for name in _FIELDS}
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as partial:
        np.savez(
            partial, allow_pickle=False, frames=np.repeat(list(files), [len(frame.scores) for frame in found]), **arrays
        )
