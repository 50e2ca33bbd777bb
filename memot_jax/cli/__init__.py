"""The `memot` command. A subcommand imports what is slow only when it runs."""

import argparse
import contextlib
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import memot_jax
from memot_jax.cli import attention, draw, evaluate, export, track, train, tune
from memot_jax.core.errors import InputError, InputWarning


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    parser = argparse.ArgumentParser(prog="memot", description=memot_jax.__doc__)
    parser.add_argument("--version", action="version", version=f"memot-jax {memot_jax.__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for module in track, draw, evaluate, tune, train, export, attention:
        name = module.__name__.rpartition(".")[2]
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__, allow_abbrev=False)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    arguments, others = parser.parse_known_args(argv)
    arguments.overrides = others
    if others and arguments.command != "train":
        parser.error(f"unrecognized arguments: {' '.join(others)}")
    try:
        with _at_a_terminal(f"memot {arguments.command}"):
            return int(arguments.run(arguments) or 0)
    except (InputError, OSError) as error:
        # The first line only: grain adds lines of its own to an error that passes through it.
        print(f"memot {arguments.command}:", str(error).partition("\n")[0], file=sys.stderr)
        return 1
    except KeyboardInterrupt as interrupt:
        print(f"memot {arguments.command}: interrupted", *filter(None, interrupt.args), sep="; ", file=sys.stderr)
        return 130


@contextlib.contextmanager
def _at_a_terminal(command: str) -> Iterator[None]:
    """A note on the input is one line, said once; and a request to terminate is Ctrl-C."""
    said, usual = set[str](), warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *where: Any) -> None:
        if not issubclass(category, InputWarning):
            usual(message, category, *where)
        elif str(message) not in said:
            said.add(str(message))
            print(f"{command}: {message}", file=sys.stderr)

    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with warnings.catch_warnings(action="always", category=InputWarning):
            warnings.filterwarnings("ignore", "Image size .* exceeds limit")  # Pillow's; ours is lower, and refuses
            warnings.showwarning = show  # type: ignore[assignment]
            yield
    finally:
        signal.signal(signal.SIGTERM, before)
