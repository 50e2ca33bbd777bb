"""The `memot` command. A subcommand imports what is slow only when it runs."""

import argparse
import sys
from collections.abc import Sequence

import memot_jax
from data_pipelines.errors import InputError
from memot_jax.cli import attention, evaluate, export, track, train


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    parser = argparse.ArgumentParser(prog="memot", description=memot_jax.__doc__)
    parser.add_argument("--version", action="version", version=f"memot-jax {memot_jax.__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for module in train, track, evaluate, export, attention:
        name = module.__name__.rpartition(".")[2]
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__, allow_abbrev=False)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    arguments, others = parser.parse_known_args(argv)
    arguments.overrides = others
    if others and arguments.command != "train":
        parser.error(f"unrecognized arguments: {' '.join(others)}")
    try:
        return int(arguments.run(arguments) or 0)
    except (InputError, OSError) as error:
        # The first line only: grain adds lines of its own to an error that passes through it.
        print(f"memot {arguments.command}:", str(error).partition("\n")[0], file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(f"memot {arguments.command}: interrupted", file=sys.stderr)
        return 130
