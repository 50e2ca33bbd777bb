"""Turning the --config and the overrides of a training command into an experiment."""

import os
from collections.abc import Sequence
from pathlib import Path

from ml_collections import ConfigDict

from memot_jax.core.buckets import AnyPath, open_folder
from memot_jax.core.errors import InputError, list_names
from memot_jax.training.experiment import Experiment, is_packaged, override, read_config, read_run_config
from memot_jax.training.resuming import changed_settings, is_from_another_release
from memot_jax.weights.trained import CONFIG_FILE

type Overrides = Sequence[tuple[str, str]]  # the dotted name of each setting, and its value as it was typed


def default_workdir(config_name: str) -> str:
    """Returns the workdir of a command that names none: runs/<the config's name>, or the folder of a config.json."""
    return _workdir_of(config_name) or str(Path("runs", Path(config_name).stem))


def choose_experiment(config_name: str, overrides: Overrides, folder: AnyPath) -> tuple[Experiment, str | None]:
    """Returns the experiment to train in a workdir, and a sentence for the log if it is not the config's.

    The packaged configs change between releases, and a run must still resume with the command that started it. So
    if another release started the run, its saved settings take the place of a packaged config.

    Args:
        config_name: a config file, the name of a packaged one, or a workdir's config.json.
        overrides: the settings that the command changes.
        folder: the workdir.
    """
    if source_name := _workdir_of(config_name):
        with open_folder(source_name) as source:
            return _with_overrides(read_run_config(source), overrides), None
    if config_name.endswith(".json"):
        raise InputError(f"{config_name}: --config takes a Python file, or the {CONFIG_FILE} in a workdir")

    config = read_config(config_name)
    if not (is_packaged(config_name) and is_from_another_release(folder)):
        return _with_overrides(config, overrides), None
    saved_config = read_run_config(folder)
    if saved_config.architecture != config.architecture:  # The run is of another config, and will be refused.
        return _with_overrides(config, overrides), None

    experiment = _with_overrides(saved_config, overrides)
    given_names = {name for name, _ in overrides}
    changes = changed_settings(experiment, Experiment.from_config(config))
    kept_names = [name for name in changes if name not in given_names]
    remark = f"Another release started this run, so it keeps its own settings in place of {config_name}'s"
    return experiment, f"{remark}: {list_names(kept_names)}." if kept_names else None


def _workdir_of(config_name: str) -> str | None:
    """Returns the folder of a workdir's config.json, or None for any other config."""
    folder, file_name = os.path.split(config_name)  # `Path` would drop a slash from gs://
    return (folder or ".") if file_name == CONFIG_FILE else None


def _with_overrides(config: ConfigDict, overrides: Overrides) -> Experiment:
    for name, value in overrides:
        override(config, name, value)
    return Experiment.from_config(config)
