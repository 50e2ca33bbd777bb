"""Scores on held-out videos, through the tracker and the evaluator that users call."""

import numpy as np

from data_pipelines.images import read_image
from data_pipelines.splits import Excerpt
from data_pipelines.tables import Table
from memot_jax.evaluation import evaluate
from memot_jax.evaluation.scoring import Scores
from memot_jax.tracking.tracker import Tracker
from memot_jax.weights.workdir import TrainedModel


def validate(model: TrainedModel, videos: list[Excerpt]) -> Scores:
    """The scores pooled over all the videos."""
    tracker = Tracker(model)
    return evaluate((video.sequence.name, video.labels, _track(tracker, video)) for video in videos).combined


def _track(tracker: Tracker, video: Excerpt) -> Table:
    tracker.reset()
    found = [tracker.update(image=np.asarray(read_image(file))) for file in video.images.values()]
    frames = np.repeat(list(video.images), [len(tracks) for tracks in found])
    ids, boxes, scores, classes = (
        np.concatenate([getattr(tracks, name) for tracks in found]) for name in ("ids", "boxes", "scores", "classes")
    )
    return Table(frames, ids, boxes.astype(float), scores, tracker.label_classes(classes), np.ones(len(ids)))
