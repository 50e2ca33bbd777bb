"""Whether a workdir may be picked up, and what a run keeps beside its checkpoints to do so."""

import dataclasses
import json
from pathlib import Path

import jax

from memot_jax.core.errors import InputError
from memot_jax.core.files import atomic_write
from memot_jax.training.experiment import Experiment, flatten
from memot_jax.training.schedule import Schedule
from memot_jax.weights import workdir
from memot_jax.weights.trained import CONFIG_FILE, read_saved_config

_FILE = "progress.json"
# Settings that can change between sittings of one run. The first two only so that their product with the devices stays.
_FREE = {
    *(f"train.{name}" for name in ["clips_per_device", "accumulation", "steps", "log_every", "save_every"]),
    *["train.validate_every", "data.threads", "data.workers", "data.cache", "model.detector.attention"],
}


@dataclasses.dataclass
class Progress:
    """What neither the config nor a checkpoint says."""

    batch_size: int  # over all devices
    steps_per_epoch: int = 0  # as first worked out, so that edited data moves no schedule
    labels: str = ""  # a digest
    validated: int = 0  # the last step that was
    best: float | None = None  # the HOTA of the checkpoint in best/

    def owes_validation(self, schedule: Schedule, done: int) -> bool:
        """Whether the last sitting saved so many steps, and ended before it had validated them."""
        return schedule.validates_after(done) and self.validated < done

    def write(self, folder: Path) -> None:
        """Save it in a workdir."""
        with atomic_write(folder / _FILE) as path:
            path.write_text(json.dumps(dataclasses.asdict(self), indent=2) + "\n")


def resume(folder: Path, experiment: Experiment) -> tuple[int, Progress]:
    """The step that a run in `folder` goes on from, and its progress. A folder that holds anything else is refused."""
    config, step = experiment.train, workdir.latest_step(folder)
    fresh = Progress(config.clips_per_device * config.accumulation * jax.device_count())
    if step is None and not (folder / CONFIG_FILE).exists():
        return 0, fresh
    saved = read_saved_config(folder)
    if "train" not in saved:
        raise InputError(f"{folder} holds a model, not a run; to fine-tune it, give --config.init.weights={folder}")
    if step is None:  # a run that failed before it had anything to lose
        return 0, fresh

    before, now = (dict(flatten(each.to_dict())) for each in (Experiment.of(saved), experiment))
    differing = [name for name in sorted(before.keys() & now.keys() - _FREE) if before[name] != now[name]]
    changed = [
        f"{name} was {before[name]!r}"
        for name in differing
        if not name.startswith("data.validation_") and (name, config.decay) != ("train.epochs", "step")
    ]
    if changed:
        raise InputError(f"{folder} holds a run with another config ({'; '.join(changed)}); give another --workdir")

    progress = _read(folder / _FILE) if (folder / _FILE).exists() else fresh
    if progress.batch_size != fresh.batch_size:
        raise InputError(
            f"{folder} was trained on {progress.batch_size} clip(s) a step, not {fresh.batch_size}: the product of "
            f"train.clips_per_device, train.accumulation and the {jax.device_count()} device(s) here must stay the same"
        )
    if any(name.startswith("data.validation_") for name in differing):
        progress.best = None  # scores on other frames do not compare
    return step, progress


def _read(path: Path) -> Progress:
    try:
        return Progress(**json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise InputError(f"{path}: damaged ({error}); delete it, and the run goes on without its best score") from error
