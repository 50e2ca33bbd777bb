"""Deciding whether a workdir can be resumed, and the progress.json that a run keeps for that."""

import dataclasses
import json
from typing import Self

import jax

from memot_jax import __version__
from memot_jax.core.buckets import AnyPath
from memot_jax.core.errors import InputError
from memot_jax.core.files import write_text
from memot_jax.training.experiment import Experiment, flatten, read_run_config
from memot_jax.training.schedule import Schedule
from memot_jax.weights import workdir
from memot_jax.weights.trained import CONFIG_FILE

_PROGRESS_FILE = "progress.json"
_VALIDATION_PREFIX = "data.validation_"  # the settings that choose the validation frames

# The other settings that may change when a run is resumed. The first two must still give the same batch size.
_CHANGEABLE_SETTINGS = {
    "train.clips_per_device",
    "train.accumulation",
    "train.steps",
    "train.log_every",
    "train.save_every",
    "train.validate_every",
    "data.threads",
    "data.workers",
    "data.cache",
    "model.detector.attention",
}


@dataclasses.dataclass
class Progress:
    """What a resumed run needs to know besides its config and its checkpoint.

    Attributes:
        batch_size: the number of clips in a step, over all devices.
        steps_per_epoch: the value from the start of the run, so that editing the data does not shift the schedule.
            It is 0 until the data has been counted.
        labels: a digest of the training labels.
        validated: the last step that was validated.
        best: the validation HOTA of the checkpoint in best/, or None if there is none to compare with.
        release: the version of memot-jax that started the run. It is empty for 0.1.0, which did not record it.
    """

    batch_size: int
    steps_per_epoch: int = 0
    labels: str = ""
    validated: int = 0
    best: float | None = None
    release: str = ""

    @classmethod
    def read(cls, folder: AnyPath) -> Self | None:
        """Returns the contents of a workdir's progress.json, or None if it has none."""
        path = folder / _PROGRESS_FILE
        if not path.exists():
            return None
        try:
            return cls(**json.loads(path.read_bytes()))
        except (ValueError, TypeError) as error:
            raise InputError(f"{path}: damaged ({error}); delete it to resume without the best score") from error

    def write(self, folder: AnyPath) -> None:
        """Writes a workdir's progress.json."""
        write_text(folder / _PROGRESS_FILE, json.dumps(dataclasses.asdict(self), indent=2) + "\n")

    def has_pending_validation(self, schedule: Schedule, step: int) -> bool:
        """Returns whether the run was stopped between saving this step and validating it."""
        return schedule.validates_after(step) and self.validated < step


def check_workdir(folder: AnyPath, experiment: Experiment) -> tuple[int, Progress]:
    """Checks that an experiment can be trained in a workdir. It writes nothing.

    Returns:
        The step of the latest checkpoint, or 0 for a new run, and the run's progress.

    Raises:
        InputError: the folder holds something other than a run, or a run with another config or batch size.
    """
    batch_size = experiment.train.clips_per_device * experiment.train.accumulation * jax.device_count()
    step = workdir.latest_step(folder)
    if step is None and not (folder / CONFIG_FILE).exists():
        return 0, Progress(batch_size, release=__version__)
    saved_config = read_run_config(folder)
    if step is None:  # The run failed before its first checkpoint, so any config may replace it.
        return 0, Progress(batch_size, release=__version__)

    changes = changed_settings(Experiment.from_config(saved_config), experiment)
    conflicts = [f"{name} was {value!r}" for name, value in changes.items() if not _may_change(name, experiment)]
    if conflicts:
        raise InputError(
            f"{folder} holds a run with another config ({'; '.join(conflicts)}); give another --workdir, "
            f"or resume it with its own settings: --config={folder / CONFIG_FILE}"
        )

    progress = Progress.read(folder) or Progress(batch_size)
    if progress.batch_size != batch_size:
        raise InputError(
            f"{folder} was trained on {progress.batch_size} clip(s) a step, not {batch_size}: the product of "
            f"train.clips_per_device, train.accumulation and the {jax.device_count()} device(s) here must stay the same"
        )
    if any(name.startswith(_VALIDATION_PREFIX) for name in changes):
        progress.best = None  # Scores on different frames cannot be compared.
    return step, progress


def is_from_another_release(folder: AnyPath) -> bool:
    """Returns whether a workdir holds a checkpoint of a run that another release of memot-jax started."""
    progress = Progress.read(folder)
    return progress is not None and progress.release != __version__ and workdir.latest_step(folder) is not None


def changed_settings(saved: Experiment, current: Experiment) -> dict[str, object]:
    """Returns the saved value of each setting that differs, by its dotted name."""
    saved_values = _comparable_settings(saved)
    current_values = _comparable_settings(current)
    common_names = sorted(saved_values.keys() & current_values.keys())
    return {name: saved_values[name] for name in common_names if saved_values[name] != current_values[name]}


def _comparable_settings(experiment: Experiment) -> dict[str, object]:
    """Returns the settings by their dotted names, without the patterns that sort sequences into groups.

    Like the contents of the data folder, those only choose sequences, and the digest of the labels shows that change.
    """
    settings = dict(flatten(experiment.to_dict()))
    for group in settings.get("data.groups", ()):
        del group["names"]
    return settings


def _may_change(name: str, experiment: Experiment) -> bool:
    if name == "train.epochs":
        return experiment.train.decay == "step"  # The slope of a linear decay depends on the number of epochs.
    return name in _CHANGEABLE_SETTINGS or name.startswith(_VALIDATION_PREFIX)
