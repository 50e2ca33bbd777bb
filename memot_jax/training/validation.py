"""Scores on held-out frames, through the tracker and the evaluator that users call."""

import dataclasses
from collections.abc import Iterable, Iterator

import numpy as np

from data_pipelines.boxes.recordings import Recording
from data_pipelines.datasets.splits import Excerpt
from memot_jax.evaluation import evaluate
from memot_jax.evaluation.scoring import Scores
from memot_jax.io.classes import label_numbers
from memot_jax.io.detection_files import DetectionFile
from memot_jax.io.images import read_image
from memot_jax.io.tables import NO_CLASS, Table
from memot_jax.tracking.preprocessing import ModelInputs
from memot_jax.tracking.tracker import Tracker
from memot_jax.weights.trained import TrainedModel


def validate_on_images(
    model: TrainedModel, videos: list[Excerpt], sights: Iterable[Iterable[ModelInputs]] | None = None
) -> Scores:
    """The scores pooled over all the videos. `sights` stand for each one's pictures, if they have been seen before."""

    def track(video: Excerpt, images: Iterable[np.ndarray | ModelInputs]) -> tuple[str, Table, Table]:
        tracker = Tracker(model)
        found = ((n, tracker.update(image=image)) for n, image in zip(video.images, images, strict=True))
        numbers = label_numbers(tracker.class_names, video.sequence.class_names)
        return video.sequence.name, video.labels, Table.from_tracks(found, numbers)

    pictures = ((np.asarray(read_image(file)) for file in video.images.values()) for video in videos)
    return evaluate(map(track, videos, sights or pictures, strict=False)).combined


def validate_on_boxes(model: TrainedModel, recordings: Iterable[Recording]) -> Scores | None:
    """The scores pooled over each real detector on each recording's development frames, or else on its labels."""
    runs = [run for recording in recordings if recording.development for run in _runs(model, recording)]
    return evaluate(runs).combined if runs else None


def _runs(model: TrainedModel, recording: Recording) -> Iterator[tuple[str, Table, Table]]:
    labels = dataclasses.replace(recording.objects, scores=np.ones(len(recording.objects)))
    for found in recording.detection_files or [DetectionFile(recording.sequence.label_file, labels)]:
        frames = found.detector_frames_in(recording.development)
        tracker = Tracker(model, fps=recording.fps / frames.step)
        results = Table.from_tracks((frame, tracker.update(found.at(frame))) for frame in frames)
        results = dataclasses.replace(results, classes=np.full(len(results), NO_CLASS))
        yield f"{recording.name} {found.path}", recording.labels[np.isin(recording.labels.frames, frames)], results
