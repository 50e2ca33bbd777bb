"""The `memot` command. Each subcommand is a module with `add_arguments` and `run`, and imports JAX only in `run`."""

import argparse
import sys
from collections.abc import Sequence

import memot_jax
from memot_jax.cli import attention, count, draw, evaluate, export, grid, paths, regions, track, train, tune
from memot_jax.cli.reporting import print_error, terminal_behaviour
from memot_jax.core.errors import InputError

COMMANDS = {
    "track": track,
    "draw": draw,
    "count": count,
    "grid": grid,
    "paths": paths,
    "evaluate": evaluate,
    "tune": tune,
    "train": train,
    "export": export,
    "attention": attention,
}
_INTERRUPTED = 130  # the shell's exit status for Ctrl-C


def parse_arguments(argv: Sequence[str] | None = None) -> argparse.Namespace:
    """Parses a command line. `memot train`'s --config.NAME=VALUE options are left in `overrides`."""
    parser = argparse.ArgumentParser(prog="memot", description=memot_jax.__doc__)
    parser.add_argument("--version", action="version", version=f"memot-jax {memot_jax.__version__}")
    subparsers = parser.add_subparsers(dest="command", required=True)
    for name, module in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=module.__doc__, description=module.__doc__, allow_abbrev=False)
        module.add_arguments(subparser)
    arguments, unknown = parser.parse_known_args(regions.attach_values(sys.argv[1:] if argv is None else argv))
    if unknown and arguments.command != "train":
        parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    arguments.overrides = unknown
    return arguments


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a command, and returns its exit status."""
    arguments = parse_arguments(argv)
    command = arguments.command
    try:
        with terminal_behaviour(command):
            return int(COMMANDS[command].run(arguments) or 0)
    except (InputError, OSError) as error:
        print_error(command, error)
        return 1
    except KeyboardInterrupt as interrupt:
        print(f"memot {command}: interrupted", *filter(None, interrupt.args), sep="; ", file=sys.stderr)
        return _INTERRUPTED
