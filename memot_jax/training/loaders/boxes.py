"""The feeds of the models that track boxes: clips of detections, or a model's own histories."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

from data_pipelines.batching import Batching
from data_pipelines.boxes.clips import MOST_DETECTIONS, BoxClips, Clip, pad
from data_pipelines.boxes.config import BoxDataConfig
from data_pipelines.boxes.histories import Histories, Packer
from data_pipelines.boxes.recordings import read_recordings
from data_pipelines.boxes.stage import MOST_OBJECTS
from memot_jax.core.arrays import digest
from memot_jax.core.errors import InputError
from memot_jax.evaluation.scoring import Scores
from memot_jax.models.protocol import Model, TrainsOnRollouts
from memot_jax.training import hosts
from memot_jax.training.loaders.detections import with_detections
from memot_jax.training.schedule import Schedule
from memot_jax.training.self_teaching import FEATURE_SIZE, make_histories
from memot_jax.training.validation import validate_on_boxes
from memot_jax.weights import workdir
from memot_jax.weights.trained import TrainedModel


class BoxLoader:
    """What both have in common: labelled sequences, and their detections."""

    def __init__(self, model: Model, config: BoxDataConfig, validate: bool) -> None:
        self._config, self._validate, self._feature_size = config, validate, model.feature_size
        self._recordings = read_recordings(config)

    def prepare(self) -> int:
        """Run the built-in detector where the config asks for it."""
        self._recordings = with_detections(self._recordings, self._config)
        size = self._feature_size
        for found in (found for recording in self._recordings for found in recording.detection_files):
            if size and found.features is not None and found.features.shape[1] != size:
                raise InputError(
                    f"{found.path} has features of size {found.features.shape[1]}, "
                    f"but config.model.feature_size is {size}"
                )
        self._clips = BoxClips(self._recordings, self._config, FEATURE_SIZE if size is None else size, size is not None)
        return len(self._clips)

    def validates_on_training_frames(self) -> bool:
        """Whether the two share a frame."""
        return self._validate and any(r.development and r.development[0] in r.training for r in self._recordings)

    def validate(self, model: TrainedModel) -> Scores | None:
        """The scores on the development frames."""
        return validate_on_boxes(model, self._recordings)

    def labels_digest(self) -> str:
        """It changes when the labels or the detections do."""
        tables = (
            table for r in self._recordings for table in (r.labels, *(found.table for found in r.detection_files))
        )
        return digest(column for table in tables for column in vars(table).values())

    def _load(self, steps: range, batching: Batching, seed: int, example: Callable[..., Clip]) -> Iterable[Clip]:
        return batching.load(steps, lambda place: example(np.random.default_rng([seed, place])), threads=1)


class BoxClipLoader(BoxLoader):
    """Short clips of detections."""

    def batches(
        self, steps: range, batching: Batching, schedule: Schedule, current: Callable[[], TrainedModel]
    ) -> Iterator[Clip]:
        """A batch for each step."""
        for length, stage in _stages(steps, schedule.clip_length):

            def example(rng: np.random.Generator, length: int = length) -> Clip:
                clip = self._clips.clip(length, rng)
                # The loss is on the last frame, so a short clip is padded at its start.
                backwards = pad({name: x[::-1] for name, x in clip.items()}, length, MOST_DETECTIONS, MOST_OBJECTS // 2)
                return {name: x[::-1] for name, x in backwards.items()}

            yield from self._load(stage, batching, schedule.config.seed, example)

    def name(self, step: int, place: int, schedule: Schedule) -> str:
        """The sequence that the clip is cut from."""
        recording = self._clips.choose(np.random.default_rng([schedule.config.seed, place]))
        return f"a clip of {recording.sequence.folder}" if recording else "a made-up clip"


class RolloutLoader(BoxLoader):
    """Packs of the frames that the model saw when it tracked clips at the start of the last few epochs.

    Each epoch's are kept in a file, so that a run that resumes in mid-epoch goes on with the same ones.
    """

    def __init__(self, model: TrainsOnRollouts, config: BoxDataConfig, validate: bool, folder: Path) -> None:
        super().__init__(model, config, validate)
        self._folder = folder

    def batches(
        self, steps: range, batching: Batching, schedule: Schedule, current: Callable[[], TrainedModel]
    ) -> Iterator[Clip]:
        """A batch for each step."""
        c = schedule.config
        self._folder.mkdir(parents=True, exist_ok=True)
        for epoch, stage in _stages(steps, lambda step: step // schedule.steps_per_epoch):
            with hosts.first_host_first():
                if not self._file(epoch).exists() or (hosts.is_first() and stage.start % schedule.steps_per_epoch == 0):
                    seed, threads = (c.seed, epoch), self._config.threads
                    make_histories(current(), self._clips, c.history_frames, seed, threads).write(self._file(epoch))
            # A resumed run goes back to the last checkpoint, or to the one before if the user deletes that.
            oldest = min(workdir.steps(self._folder.parent), default=0) // schedule.steps_per_epoch
            for old in range(min(oldest, epoch) - c.history_epochs + 1):
                self._file(old).unlink(missing_ok=True)
            files = (self._file(past) for past in range(epoch + 1)[-c.history_epochs :])
            histories = Histories.join([Histories.read(file) for file in files if file.exists()])
            yield from self._load(stage, batching, c.seed, Packer(histories, c.tracks_per_clip).pack)

    def name(self, step: int, place: int, schedule: Schedule) -> str:
        """A pack mixes frames of many clips."""
        return f"pack {place}, of the histories up to {self._file(step // schedule.steps_per_epoch)}"

    def _file(self, epoch: int) -> Path:
        return self._folder / f"{epoch}.npz"


def _stages(steps: range, key: Callable[[int], int]) -> Iterator[tuple[int, range]]:
    """The runs of steps that share a key."""
    for value, group in itertools.groupby(steps, key):
        run = list(group)
        yield value, range(run[0], run[-1] + 1)
