"""Labelled footage, split into a part to search on and a part to report on, and recorded so that it replays quickly."""

import contextlib
import dataclasses
import pickle
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from memot_jax.core.errors import InputError
from memot_jax.core.limits import check_fps
from memot_jax.core.terminal import progress_bar
from memot_jax.io.benchmarks import video_name
from memot_jax.io.sequences import Sequence, find_sequences
from memot_jax.io.sources import Source, sequence_sources
from memot_jax.io.tables import Table
from memot_jax.pipeline.track import calls, class_numbers, tracker_for
from memot_jax.tracking.tracker import Tracker
from memot_jax.weights.trained import TrainedModel

_ONE_IN = 3  # videos, or else frames, is held out


@dataclasses.dataclass(frozen=True)
class Part:
    """A run of a sequence's frames. Its calls of `update` lie in a scratch file, so any detector has run only once."""

    name: str
    labels: Table
    frames: list[int]
    tracker: Tracker
    numbers: np.ndarray | None  # of the tracker's classes, in the labels
    file: IO[bytes]
    offset: int

    def __str__(self) -> str:
        return f"{self.name} (frames {self.frames[0]} to {self.frames[-1]})"

    def replay(self, model: TrainedModel) -> tuple[str, Table, Table]:
        """Track it with this model. Returns what `evaluate` takes."""
        tracker = Tracker(model, fps=self.tracker.fps, classes=self.tracker.class_ids)
        self.file.seek(self.offset)
        found = ((number, tracker.update(**pickle.load(self.file))) for number in self.frames)
        return self.name, self.labels, Table.from_tracks(found, self.numbers)


def labelled_sources(root: Path, fps: float | None, detections: Path | None) -> list[tuple[Source, Table]]:
    """The sequences under `root` that have labels."""
    if fps is not None:
        check_fps(fps)
    sequences = [sequence for sequence in find_sequences(root) if sequence.label_file.is_file()]
    if not sequences:
        raise InputError(f"{root}: no sequence with a gt/gt.txt in it")
    labelled = list(zip(sequence_sources(sequences, fps, detections), map(Sequence.labels, sequences), strict=True))
    for sequence, (source, labels) in zip(sequences, labelled, strict=True):
        if source.detections and len(labels) and source.detections.table.is_normalized and not labels.is_normalized:
            raise InputError(
                f"{source.detections.path} is in shares of the picture, and {sequence.label_file} in pixels"
            )
    return [(source, labels) for source, labels in labelled if len(labels)]


@contextlib.contextmanager
def recorded(
    labelled: list[tuple[Source, Table]], model: TrainedModel, classes: Iterable[str] | None, **options: Any
) -> Iterator[tuple[list[Part], list[Part]]]:
    """The parts to search on, and those held out: every third video or, of fewer than three, each one's last third."""
    videos = sorted({video_name(source.name) for source, _ in labelled})
    sides: tuple[list[Part], list[Part]] = [], []
    with tempfile.TemporaryFile() as file:
        for source, labels in labelled:
            tracker, offsets = tracker_for(source, model, classes, **options), {}
            with progress_bar() as bar:
                for frame, call in bar.track(calls(source, tracker, False), source.length, description=source.name):
                    if frame.number > labels.frames[-1]:
                        break
                    if call and frame.number >= labels.frames[0]:
                        offsets[frame.number] = file.tell()
                        pickle.dump(call, file)
            frames = list(offsets)
            cut = len(frames) - len(frames) // _ONE_IN
            if len(videos) >= _ONE_IN:
                cut = 0 if videos.index(video_name(source.name)) % _ONE_IN == _ONE_IN - 1 else len(frames)
            for side, run in zip(sides, (frames[:cut], frames[cut:]), strict=True):
                if len(rows := labels[np.isin(labels.frames, run)]):
                    side.append(
                        Part(source.name, rows, run, tracker, class_numbers(source, tracker), file, offsets[run[0]])
                    )
        if not all(sides):
            raise InputError("too few labelled frames to search on some and report on others")
        yield sides
