"""Train a model. Running the same command again resumes it."""

import argparse
from collections.abc import Iterator
from pathlib import Path

from data_pipelines.errors import InputError

_PREFIX = "--config."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    parser.add_argument("--config", required=True, help="a config file, or a packaged one's name, such as synthetic")
    parser.add_argument("--workdir", type=Path, help="for checkpoints and logs (default: runs/<the config's name>)")
    parser.epilog = "Change any setting with --config.NAME=VALUE, as in --config.data.root=data/MOT17."


def run(arguments: argparse.Namespace) -> None:
    """Run the command."""
    from memot_jax.compilation import cache_compilations
    from memot_jax.training.experiment import Experiment, override, read_config
    from memot_jax.training.loop import train

    config = read_config(arguments.config)
    for name, value in _overrides(iter(arguments.overrides)):
        override(config, name, value)
    cache_compilations()
    train(Experiment.of(config), (arguments.workdir or Path("runs", Path(arguments.config).stem)).expanduser())


def _overrides(words: Iterator[str]) -> Iterator[tuple[str, str]]:
    """`--config.name=value`, or `--config.name value`."""
    for word in words:
        name, equals, rest = word.partition("=")
        value = rest if equals else next(words, None)
        if not name.startswith(_PREFIX) or value is None:
            raise InputError(f"{word}: expected {_PREFIX}NAME=VALUE")
        yield name.removeprefix(_PREFIX), value
