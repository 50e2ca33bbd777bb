"""Tracking a whole video."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from data_pipelines.errors import InputError
from data_pipelines.sources import Frame, Source, find_sources
from memot_jax.tracking.tracker import Tracker, Tracks
from memot_jax.weights.trained import TrainedModel


def track_video(
    source: str | Path,
    model: str | Path | TrainedModel,
    *,
    fps: float | None = None,
    classes: Iterable[str] | None = None,
) -> Iterator[tuple[Frame, Tracks]]:
    """Each frame of a video, an image folder or a sequence, with its tracks.

    `fps` gives images their times, in place of seqinfo.ini's rate. `model` and `classes` are `Tracker`'s.
    """
    sources = find_sources(Path(source).expanduser(), fps)
    if len(sources) > 1:
        raise InputError(f"{source} holds {len(sources)} sequences; track_video takes one at a time")
    return track_source(sources[0], Tracker(model, classes=classes))


def track_source(source: Source, tracker: Tracker) -> Iterator[tuple[Frame, Tracks]]:
    """Run a tracker over a source, from an empty memory."""
    tracker.reset()
    for frame in source.frames():
        yield frame, tracker.update(image=frame.image)
