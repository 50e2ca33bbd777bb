"""Train a model. Running the same command again resumes it."""

import argparse
import importlib.util
import sys
from collections.abc import Iterable, Iterator

from memot_jax.cli.folders import local_or_bucket
from memot_jax.core.buckets import open_folder
from memot_jax.core.errors import InputError

_OVERRIDE_PREFIX = "--config."
_SIGNAL_EXIT_BASE = 128  # a shell reports a command that signal N stopped as status 128 + N
_NEWEST_TRAINING_PYTHON = (3, 14)  # grain has no build for a later version


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's options."""
    add = parser.add_argument
    add("--config", required=True, help="a config file, a packaged one such as synthetic, or a run's config.json")
    add(
        "--workdir",
        type=local_or_bucket,
        help="the folder for checkpoints and logs, local or gs://BUCKET/FOLDER "
        "(default: runs/<the config's name>, or the folder of a config.json)",
    )
    add("--dry-run", action="store_true", help="compile the step for the longest clip, print its memory use, and stop")

    add = parser.add_argument_group("several hosts", "Under Slurm's srun, none of these is needed.").add_argument
    add("--distributed", action="store_true", help="let JAX find the other hosts, as on a TPU pod or under Open MPI")
    add("--coordinator", metavar="ADDRESS:PORT", help="host 0's address, and a free port on it")
    add("--hosts", type=int, metavar="N", help="the number of hosts")
    add("--host", type=int, metavar="I", help="this host's index, from 0")
    parser.epilog = "Change any setting with --config.NAME=VALUE, as in --config.data.root=data/MOT17."


def run(arguments: argparse.Namespace) -> int:
    """Runs the command, and returns its exit status."""
    _require_train_extra()

    from memot_jax.core.devices import enable_compilation_cache
    from memot_jax.core.terminal import console
    from memot_jax.training import hosts
    from memot_jax.training.arguments import choose_experiment, default_workdir
    from memot_jax.training.resuming import check_workdir
    from memot_jax.training.run import dry_run, train

    overrides = list(_parse_overrides(arguments.overrides))
    with open_folder(arguments.workdir or default_workdir(arguments.config)) as workdir:
        experiment, remark = choose_experiment(arguments.config, overrides, workdir)
        enable_compilation_cache()
        hosts.connect(arguments.coordinator, arguments.hosts, arguments.host, arguments.distributed)
        if remark:
            check_workdir(workdir, experiment)  # so that a refusal is the only line
            console.print(remark)
        if arguments.dry_run:
            dry_run(experiment, workdir)
            return 0
        signal_number = train(experiment, workdir)
    return _SIGNAL_EXIT_BASE + signal_number if signal_number else 0


def _require_train_extra() -> None:
    """Raises `InputError`, saying what to install, if a library of the `train` extra is missing."""
    modules = ["grain", "ml_collections", "tensorboardX", "tensorflow_datasets"]
    missing = [name for name in modules if importlib.util.find_spec(name) is None]
    if not missing:
        return
    install = 'pip install "memot-jax[train]", or pip install ".[train]" in a clone'
    if sys.version_info[:2] > _NEWEST_TRAINING_PYTHON:
        version = ".".join(map(str, _NEWEST_TRAINING_PYTHON))
        raise InputError(
            f"training needs Python {version}, as grain has no newer build. In a Python {version} environment, "
            f"run {install}"
        )
    raise InputError(f"training needs libraries that are not installed ({', '.join(missing)}); run {install}")


def _parse_overrides(arguments: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Yields the name and the value of each `--config.name=value` or `--config.name value`."""
    remaining = iter(arguments)
    for argument in remaining:
        option, equals_sign, inline_value = argument.partition("=")
        value = inline_value if equals_sign else next(remaining, None)
        if not option.startswith(_OVERRIDE_PREFIX) or value is None:
            raise InputError(f"{argument}: expected {_OVERRIDE_PREFIX}NAME=VALUE")
        yield option.removeprefix(_OVERRIDE_PREFIX), value
