"""The error for a fault that the user can fix."""


class InputError(ValueError):
    """A bad file, option or config. The command line prints its message alone, on one line."""
