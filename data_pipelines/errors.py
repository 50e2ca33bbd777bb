"""What users are told about their input."""

import warnings


class InputError(ValueError):
    """Bad input. The message is one line, and names the file and row where there is one."""


class InputWarning(UserWarning):
    """Input was read in a way that the user should know of. The commands print it as a line."""


def note(message: str) -> None:
    """Give an `InputWarning`."""
    warnings.warn(message, InputWarning, stacklevel=2)
