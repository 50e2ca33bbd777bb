"""The errors and the warning that tell users about their input."""

import warnings
from collections.abc import Sequence

_MAX_NAMES_IN_MESSAGE = 12


class InputError(ValueError):
    """The input cannot be used. The message is one line, and names the file and row where there is one."""


class UnavailableError(InputError):
    """Pretrained weights are not in the folder that was given, or the Hugging Face hub does not serve them."""


class InputWarning(UserWarning):
    """The input was read in a way that the user should know of. The commands print it as one line."""


def warn_input(message: str) -> None:
    """Issues an `InputWarning`."""
    warnings.warn(message, InputWarning, stacklevel=2)


def list_names(names: Sequence[str]) -> str:
    """Returns names as a list that fits in a message: the first few, and how many more there are."""
    listed = ", ".join(names[:_MAX_NAMES_IN_MESSAGE])
    unlisted_count = len(names) - _MAX_NAMES_IN_MESSAGE
    return f"{listed} and {unlisted_count} more" if unlisted_count > 0 else listed
