"""Splitting labelled sequences into segments to search on and segments to hold out."""

import contextlib
import dataclasses
import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from memot_jax.core.defaults import DetectFps, DeviceName
from memot_jax.core.errors import InputError
from memot_jax.core.terminal import progress_bar
from memot_jax.io.benchmarks import video_name
from memot_jax.io.discovery import sequence_sources
from memot_jax.io.sequences import find_sequences
from memot_jax.io.source import Source
from memot_jax.io.tables import Table
from memot_jax.pipeline.inputs import FrameReader
from memot_jax.pipeline.schedule import make_schedule
from memot_jax.pipeline.track import choose_detect_fps, result_class_ids, tracker_for
from memot_jax.tracking.preprocessing import ModelInputs
from memot_jax.tracking.tracker import Tracker
from memot_jax.weights.trained import TrainedModel

_HOLD_OUT_ONE_IN = 3  # videos or, if there are fewer, frames


class LabelledSource(NamedTuple):
    """A sequence's frames or detections, and its labels."""

    source: Source
    labels: Table


@dataclasses.dataclass(frozen=True)
class Segment:
    """Consecutive frames of one sequence, which can be tracked again and again without running a detector."""

    source: Source
    labels: Table  # of these frames
    frames: list[int]
    inputs_at: Callable[[int], ModelInputs]  # takes a frame's number
    tracker: Tracker  # whose frame rate and classes each run copies
    device: DeviceName | None
    appearance: bool

    def __str__(self) -> str:
        return f"{self.source.name} (frames {self.frames[0]} to {self.frames[-1]})"

    def track(self, model: TrainedModel) -> tuple[str, Table, Table]:
        """Tracks the segment with this model. Returns its name, labels and results, as `evaluate` takes them."""
        tracker = Tracker(
            model, fps=self.tracker.fps, classes=self.tracker.class_ids, device=self.device, appearance=self.appearance
        )
        tracks = (
            (number, tracker.update(image=self.inputs_at(number), timestamp=(number - 1) / self.source.fps))
            for number in self.frames
        )
        return self.source.name, self.labels, Table.from_tracks(tracks, result_class_ids(self.source, tracker))


class Split(NamedTuple):
    """The segments that thresholds are chosen on, and those that the choice is checked on."""

    search: list[Segment]
    held_out: list[Segment]


def labelled_sources(root: Path, fps: float | None, detections: Path | None) -> list[LabelledSource]:
    """Returns the sequences under `root` that have labels. `fps` and `detections` are as for `find_sources`."""
    sequences = [sequence for sequence in find_sequences(root) if sequence.label_file.is_file()]
    if not sequences:
        raise InputError(f"{root}: no sequence with a gt/gt.txt in it")
    labelled = []
    for sequence, source in zip(sequences, sequence_sources(sequences, fps, detections), strict=True):
        labels = sequence.labels()
        if not len(labels):
            continue
        if source.detections and source.detections.table.is_normalized and not labels.is_normalized:
            mismatch = f"is in normalized coordinates, and {sequence.label_file} in pixels"
            raise InputError(f"{source.detections.path} {mismatch}")
        labelled.append(LabelledSource(source, labels))
    return labelled


@contextlib.contextmanager
def split(
    labelled: list[LabelledSource],
    model: TrainedModel,
    classes: Iterable[str] | None,
    detect_fps: DetectFps | None,
    **options: Any,
) -> Iterator[Split]:
    """Yields the segments. Every third video is held out or, of fewer than three, the last third of each.

    A detector runs once, and its outputs are cached until the block ends. `classes` and `options` are `Tracker`'s,
    and `detect_fps` is `track_video`'s.
    """
    videos = sorted({video_name(source.name) for source, _ in labelled})
    held_out_videos = videos[_HOLD_OUT_ONE_IN - 1 :: _HOLD_OUT_ONE_IN]
    segments = Split([], [])
    with tempfile.TemporaryDirectory() as scratch:
        for source, labels in labelled:
            tracker = tracker_for(source, model, classes, **options)
            folder = Path(tempfile.mkdtemp(dir=scratch))
            frames, inputs_at = _prepare_inputs(source, tracker, labels, detect_fps, folder)
            if held_out_videos:
                search_count = 0 if video_name(source.name) in held_out_videos else len(frames)
            else:
                search_count = len(frames) - len(frames) // _HOLD_OUT_ONE_IN
            for side, numbers in (segments.search, frames[:search_count]), (segments.held_out, frames[search_count:]):
                rows = labels[np.isin(labels.frames, numbers)]
                if len(rows):
                    side.append(
                        Segment(source, rows, numbers, inputs_at, tracker, options["device"], options["appearance"])
                    )
        if not all(segments):
            raise InputError("too few labelled frames to search on some and report on others")
        yield segments


def _prepare_inputs(
    source: Source, tracker: Tracker, labels: Table, detect_fps: DetectFps | None, folder: Path
) -> tuple[list[int], Callable[[int], ModelInputs]]:
    """Returns the frames from the first label to the last that have inputs, and a function that looks those up.

    What comes from images is large, and is kept in `folder`.
    """
    in_memory: dict[int, ModelInputs] = {}
    numbers = []
    schedule = make_schedule(choose_detect_fps(detect_fps, source, tracker), source.fps)
    with progress_bar() as bar:
        all_inputs = FrameReader(source, tracker).scheduled_inputs(schedule, with_images=False)
        for frame, inputs in bar.track(all_inputs, source.length, description=source.name):
            if frame.number > labels.frames[-1]:
                break
            if not inputs or frame.number < labels.frames[0]:
                continue
            numbers.append(frame.number)
            if source.detections and not inputs.cues:
                in_memory[frame.number] = inputs
            else:
                (folder / str(frame.number)).write_bytes(pickle.dumps(inputs))

    def inputs_at(number: int) -> ModelInputs:
        return in_memory.get(number) or pickle.loads((folder / str(number)).read_bytes())

    return numbers, inputs_at
