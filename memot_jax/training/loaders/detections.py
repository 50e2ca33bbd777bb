"""Adding the built-in detector's output to the sequences that a model of boxes trains on."""

import dataclasses
from pathlib import Path

import numpy as np

from data_pipelines.boxes.config import BoxDataConfig, matches
from data_pipelines.boxes.recordings import Recording
from memot_jax.core.defaults import DEFAULT_DETECTOR
from memot_jax.core.errors import InputError, UnavailableError
from memot_jax.detectors import calibration
from memot_jax.detectors.detr import DetrDetector
from memot_jax.io.benchmarks import video_name
from memot_jax.io.detection_cache import DetectionCache, ImageKey
from memot_jax.io.detection_files import DetectionFile
from memot_jax.io.images import list_images, read_image
from memot_jax.io.sequences import Sequence
from memot_jax.io.tables import Table


def with_detections(recordings: list[Recording], config: BoxDataConfig) -> list[Recording]:
    """Returns the recordings, with the detector's output added to those that the config names and that have images."""

    def extended(recording: Recording) -> Recording:
        if not (matches(recording.name, config.detect) and list_images(recording.sequence.image_folder)):
            return recording
        frames = range(recording.training.start, recording.development.stop, config.detect_every)
        detections = detect(recording.sequence, frames, config)
        return dataclasses.replace(recording, detection_files=(*recording.detection_files, detections))

    return [extended(recording) for recording in recordings]


def detect(sequence: Sequence, frames: range, config: BoxDataConfig) -> DetectionFile:
    """Returns the built-in detector's output on these frames. It runs only on images that are not in the cache."""
    images = sequence.images()
    files = {ImageKey.of(images[number - 1]): images[number - 1] for number in frames}
    settings: tuple[object, ...] = DEFAULT_DETECTOR, tuple(calibration.WEIGHTS), config.detect_classes
    if config.detect_classes != ("person",):
        settings += tuple(calibration.OTHER_CLASS_WEIGHTS)
    cache = DetectionCache(Path(config.cache), video_name(sequence.name), settings)
    # float32 gives the same detections on every machine.
    detector = DetrDetector(config.detect_classes, precision="float32", with_features=True)
    try:
        cache.fill(files, lambda key: detector(np.asarray(read_image(files[key]))).arrays())
    except UnavailableError as error:
        raise InputError(f"{error.__cause__}. To train without the detector, add --config.data.detect=") from error

    per_frame = [cache.read(key) for key in files]
    frame_numbers = np.repeat(frames, [len(arrays["boxes"]) for arrays in per_frame])
    table = Table(
        frames=frame_numbers,
        ids=np.arange(len(frame_numbers)),
        boxes=np.concatenate([arrays["boxes"] for arrays in per_frame]),
        scores=np.concatenate([arrays["scores"] for arrays in per_frame]),
        classes=np.concatenate([arrays["classes"] for arrays in per_frame]),
        visibility=np.ones(len(frame_numbers)),
    )
    features = [arrays["features"] for arrays in per_frame if "features" in arrays]  # an empty frame has none
    return DetectionFile(cache.folder, table, np.concatenate(features) if features else None)
