"""Train a model. Running the same command again resumes it."""

import argparse
from collections.abc import Iterator
from pathlib import Path

from memot_jax.core.errors import InputError

_PREFIX = "--config."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    parser.add_argument("--config", required=True, help="a config file, or a packaged one's name, such as synthetic")
    parser.add_argument("--workdir", type=Path, help="for checkpoints and logs (default: runs/<the config's name>)")
    parser.add_argument("--dry-run", action="store_true", help="compile the longest clip, print its memory, and stop")
    add = parser.add_argument_group("several hosts", "Under Slurm's srun, none of these is needed.").add_argument
    add("--distributed", action="store_true", help="let JAX find the other hosts, as on a TPU pod or under Open MPI")
    add("--coordinator", metavar="ADDRESS:PORT", help="host 0's address, and a free port on it")
    add("--hosts", type=int, metavar="N", help="how many there are")
    add("--host", type=int, metavar="I", help="which one this is, from 0")
    parser.epilog = "Change any setting with --config.NAME=VALUE, as in --config.data.root=data/MOT17."


def run(arguments: argparse.Namespace) -> int:
    """Run the command, and return its exit status."""
    from memot_jax.core.devices import enable_compilation_cache
    from memot_jax.training import hosts
    from memot_jax.training.experiment import Experiment, override, read_config
    from memot_jax.training.run import dry_run, train

    config = read_config(arguments.config)
    for name, value in _overrides(iter(arguments.overrides)):
        override(config, name, value)
    experiment = Experiment.of(config)
    folder = (arguments.workdir or Path("runs", Path(arguments.config).stem)).expanduser()
    enable_compilation_cache()
    hosts.connect(arguments.coordinator, arguments.hosts, arguments.host, arguments.distributed)
    if arguments.dry_run:
        dry_run(experiment, folder)
        return 0
    signal = train(experiment, folder)
    return 128 + signal if signal else 0


def _overrides(words: Iterator[str]) -> Iterator[tuple[str, str]]:
    """`--config.name=value`, or `--config.name value`."""
    for word in words:
        name, equals, rest = word.partition("=")
        value = rest if equals else next(words, None)
        if not name.startswith(_PREFIX) or value is None:
            raise InputError(f"{word}: expected {_PREFIX}NAME=VALUE")
        yield name.removeprefix(_PREFIX), value
