"""The data loaders of the models that track boxes. MMTT trains on clips of detections, and MMTT+ on its rollouts."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from data_pipelines.batching import Batching, Example, example_rng
from data_pipelines.boxes.clips import MAX_DETECTIONS, BoxClips, pad_clip
from data_pipelines.boxes.config import BoxDataConfig
from data_pipelines.boxes.recordings import read_recordings
from data_pipelines.boxes.rollouts import Packer, Rollouts
from data_pipelines.boxes.types import MAX_OBJECTS
from memot_jax.core.arrays import digest
from memot_jax.core.buckets import AnyPath, downloaded, uploaded
from memot_jax.core.errors import InputError
from memot_jax.evaluation.scoring import Scores
from memot_jax.models.protocol import Model, TrainsOnRollouts
from memot_jax.training import hosts
from memot_jax.training.loaders.detections import with_detections
from memot_jax.training.rollouts import SIMULATED_FEATURE_SIZE, collect_rollouts
from memot_jax.training.schedule import Schedule
from memot_jax.training.validation import validate_on_boxes
from memot_jax.weights import workdir
from memot_jax.weights.trained import TrainedModel

_SHORT_CLIP_OBJECTS = MAX_OBJECTS // 2  # fewer objects pass in a few frames than in a rollout
# These are named, so that a new column in `Table` does not make every resumed run report edited labels.
_DIGEST_COLUMNS = "frames", "ids", "boxes", "scores", "classes", "visibility"


class BoxLoader:
    """The part of a `DataLoader` that reads labelled sequences and their detections, and validates on them."""

    def __init__(self, model: Model, config: BoxDataConfig, validate: bool) -> None:
        self._config = config
        self._validate = validate
        self._feature_size = model.feature_size
        self._recordings = read_recordings(config)

    def prepare(self) -> int:
        """Runs the built-in detector where the config asks for it, and returns the number of training frames."""
        self._recordings = with_detections(self._recordings, self._config)
        if self._feature_size is None:
            self._clips = BoxClips(self._recordings, self._config, SIMULATED_FEATURE_SIZE, real_features=False)
        else:
            self._check_feature_sizes()
            self._clips = BoxClips(self._recordings, self._config, self._feature_size, real_features=True)
        return len(self._clips)

    def labels_digest(self) -> str:
        """Returns a hash that changes when the labels or the detections do."""
        tables = []
        for recording in self._recordings:
            tables.append(recording.labels)
            tables.extend(file.table for file in recording.detection_files)
        return digest(getattr(table, column) for table in tables for column in _DIGEST_COLUMNS)

    def validate(self, model: TrainedModel) -> Scores | None:
        """Returns the model's scores on the development frames, or None if there are none."""
        return validate_on_boxes(model, self._recordings)

    def validates_on_training_frames(self) -> bool:
        """Returns whether any validation frame is also trained on."""
        return self._validate and any(
            recording.development and recording.development.start in recording.training
            for recording in self._recordings
        )

    def _check_feature_sizes(self) -> None:
        for recording in self._recordings:
            for file in recording.detection_files:
                if self._feature_size and file.features is not None and file.features.shape[1] != self._feature_size:
                    raise InputError(
                        f"{file.path} has features of size {file.features.shape[1]}, "
                        f"but config.model.feature_size is {self._feature_size}"
                    )


class BoxClipLoader(BoxLoader):
    """Loads short clips of detections."""

    def batches(
        self, steps: range, batching: Batching, schedule: Schedule, current_model: Callable[[], TrainedModel]
    ) -> Iterator[Example]:
        """Yields this host's shard of each step's batch of clips."""
        for length, length_steps in _group_steps(steps, schedule.clip_length):
            draw_clip = functools.partial(self._padded_clip, length)
            yield from _random_batches(length_steps, batching, schedule.config.seed, draw_clip)

    def example_name(self, step: int, position: int, schedule: Schedule) -> str:
        """Returns which sequence a clip is cut from."""
        recording = self._clips.choose_recording(example_rng(schedule.config.seed, position))
        return f"a clip of {recording.sequence.folder}" if recording else "a clip of synthetic motion"

    def _padded_clip(self, length: int, rng: np.random.Generator) -> Example:
        # The loss is on the last frame, so a clip that comes out short is padded at its start.
        clip = _reverse_time(self._clips.clip(length, rng))
        return _reverse_time(pad_clip(clip, length, MAX_DETECTIONS, _SHORT_CLIP_OBJECTS))


class RolloutLoader(BoxLoader):
    """Loads packs of frames from the rollouts that were collected at the start of each of the last few epochs.

    Each epoch's rollouts are saved as `<folder>/<epoch>.npz`. The other hosts read them from there, and so does a run
    that resumes in the middle of an epoch, when the parameters that made them are gone.
    """

    def __init__(self, model: TrainsOnRollouts, config: BoxDataConfig, validate: bool, folder: AnyPath) -> None:
        super().__init__(model, config, validate)
        self._folder = folder

    def batches(
        self, steps: range, batching: Batching, schedule: Schedule, current_model: Callable[[], TrainedModel]
    ) -> Iterator[Example]:
        """Yields this host's shard of each step's batch of packs."""
        train = schedule.config
        recent: dict[int, Rollouts] = {}
        for epoch, epoch_steps in _group_steps(steps, lambda step: step // schedule.steps_per_epoch):
            starts_epoch = epoch_steps.start % schedule.steps_per_epoch == 0
            with hosts.first_host_first():
                # At the start of an epoch, a file that exists is from a run that got further than its checkpoint.
                if not self._file(epoch).exists() or (starts_epoch and hosts.is_first()):
                    seed = train.seed, epoch
                    rollouts = collect_rollouts(
                        current_model(), self._clips, train.history_frames, seed, self._config.threads
                    )
                    with uploaded(self._file(epoch)) as file:
                        rollouts.write(file)
            if hosts.is_first():
                self._delete_unneeded_files(epoch, schedule)
            recent = self._load(range(epoch + 1)[-train.history_epochs :], already_loaded=recent)
            packer = Packer(Rollouts.concatenate(list(recent.values())), train.tracks_per_clip)
            yield from _random_batches(epoch_steps, batching, train.seed, packer.pack)

    def example_name(self, step: int, position: int, schedule: Schedule) -> str:
        """Returns which files a pack is drawn from. It mixes frames of many clips."""
        return f"pack {position}, of the rollouts up to {self._file(step // schedule.steps_per_epoch)}"

    def _load(self, epochs: range, already_loaded: dict[int, Rollouts]) -> dict[int, Rollouts]:
        """Returns the rollouts of these epochs, except those whose files the user has deleted."""
        loaded = {}
        for epoch in epochs:
            if epoch in already_loaded:
                loaded[epoch] = already_loaded[epoch]
            elif self._file(epoch).exists():
                with downloaded(self._file(epoch)) as file:
                    loaded[epoch] = Rollouts.read(file)
        return loaded

    def _delete_unneeded_files(self, epoch: int, schedule: Schedule) -> None:
        """Deletes the rollouts that neither this epoch needs, nor a run that resumes from the oldest checkpoint."""
        oldest_step = min(workdir.steps(self._folder.parent), default=0)
        oldest_epoch = min(oldest_step // schedule.steps_per_epoch, epoch)
        for file in list(self._folder.glob("*.npz")):
            if file.stem.isdecimal() and int(file.stem) <= oldest_epoch - schedule.config.history_epochs:
                file.unlink(missing_ok=True)

    def _file(self, epoch: int) -> AnyPath:
        return self._folder / f"{epoch}.npz"


def _random_batches(
    steps: range, batching: Batching, seed: int, draw_example: Callable[[np.random.Generator], Example]
) -> Iterable[Example]:
    return batching.load(steps, lambda position: draw_example(example_rng(seed, position)), threads=1)


def _group_steps(steps: range, key: Callable[[int], int]) -> Iterator[tuple[int, range]]:
    """Yields each value of `key`, with the consecutive steps that have it."""
    for value, group in itertools.groupby(steps, key):
        grouped_steps = list(group)
        yield value, range(grouped_steps[0], grouped_steps[-1] + 1)


def _reverse_time(clip: Example) -> Example:
    return {key: array[::-1] for key, array in clip.items()}
