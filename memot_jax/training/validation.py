"""Scoring a model on the validation frames, with the same tracker and evaluator that users run."""

import dataclasses
from collections.abc import Iterable, Iterator

import numpy as np

from data_pipelines.boxes.recordings import Recording
from data_pipelines.datasets.splits import Excerpt
from memot_jax.core.defaults import DEFAULT_FPS
from memot_jax.evaluation import evaluate
from memot_jax.evaluation.scoring import Scores
from memot_jax.io.classes import label_class_ids
from memot_jax.io.detection_files import DetectionFile
from memot_jax.io.images import read_image
from memot_jax.io.tables import NO_CLASS, Table
from memot_jax.tracking.preprocessing import ModelInputs
from memot_jax.tracking.tracker import Tracker
from memot_jax.weights.trained import TrainedModel

type _NameLabelsResults = tuple[str, Table, Table]  # one sequence, as `evaluate` takes it


def validate_on_images(
    model: TrainedModel, videos: list[Excerpt], cached_inputs: Iterable[Iterable[ModelInputs]] | None = None
) -> Scores:
    """Tracks videos with a model of images, and returns the scores pooled over all of them.

    Args:
        model: the model to score.
        videos: the labelled validation frames.
        cached_inputs: for each video, the model's inputs for each frame. By default the images are read from disk.
    """
    inputs: Iterable[Iterable[np.ndarray | ModelInputs]]
    inputs = map(_read_images, videos) if cached_inputs is None else cached_inputs
    sequences = (_track_images(model, video, images) for video, images in zip(videos, inputs, strict=False))
    return evaluate(sequences).combined


def validate_on_boxes(model: TrainedModel, recordings: Iterable[Recording]) -> Scores | None:
    """Tracks the validation frames of each recording with a model of boxes, once for each of its detection files.

    A recording without detection files is tracked from its labelled boxes.

    Returns:
        The scores pooled over all of those, or None if no recording has validation frames.
    """
    sequences: list[_NameLabelsResults] = []
    for recording in recordings:
        if recording.development:
            sequences.extend(_track_detections(model, recording))
    return evaluate(sequences).combined if sequences else None


def _read_images(video: Excerpt) -> Iterator[np.ndarray]:
    for path in video.images.values():
        yield np.asarray(read_image(path))


def _track_images(
    model: TrainedModel, video: Excerpt, images: Iterable[np.ndarray | ModelInputs]
) -> _NameLabelsResults:
    tracker = Tracker(model)
    fps = video.sequence.fps or DEFAULT_FPS
    tracks = (
        (frame, tracker.update(image=image, timestamp=frame / fps))
        for frame, image in zip(video.images, images, strict=True)
    )
    class_ids = label_class_ids(tracker.class_names, video.sequence.class_names)
    return video.sequence.name, video.labels, Table.from_tracks(tracks, class_ids)


def _track_detections(model: TrainedModel, recording: Recording) -> Iterator[_NameLabelsResults]:
    labelled_boxes = dataclasses.replace(recording.objects, scores=np.ones(len(recording.objects)))
    detection_files = recording.detection_files or [DetectionFile(recording.sequence.label_file, labelled_boxes)]
    for detections in detection_files:
        frames = detections.detector_frames_in(recording.development)
        tracker = Tracker(model, fps=recording.fps / frames.step)
        results = Table.from_tracks((frame, tracker.update(detections.at(frame))) for frame in frames)
        results = dataclasses.replace(results, classes=np.full(len(results), NO_CLASS))
        labels = recording.labels[np.isin(recording.labels.frames, frames)]
        yield f"{recording.name} {detections.path}", labels, results
