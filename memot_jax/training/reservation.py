"""Keeping two runs from writing in the same workdir.

A local workdir is locked, so a second run is refused. A bucket has no locks, and a run cannot tell there whether
another is alive or was killed. So each run writes its name in the workdir, and stops once it finds another's.
"""

import contextlib
import secrets
import socket
from pathlib import Path

from memot_jax.core.buckets import AnyPath
from memot_jax.core.errors import InputError
from memot_jax.core.files import locked
from memot_jax.training import hosts
from memot_jax.weights import workdir

_OWNER_FILE = "owner.txt"


class Reservation(contextlib.ExitStack):
    """A context manager that reserves a workdir for this run. Every host must create it, and call each method.

    Raises:
        InputError: the workdir is local, and another run is training in it.
    """

    def __init__(self, folder: AnyPath) -> None:
        super().__init__()
        self._folder = folder
        self._token = f"{socket.gethostname()} {secrets.token_hex(8)}\n"
        self._busy_message = f"another run is training in {folder}; wait for it, or give another --workdir"
        if isinstance(folder, Path):
            is_busy = False
            if hosts.is_first():
                try:
                    self.enter_context(locked(folder / "training", self._busy_message))
                except InputError:
                    is_busy = True
            _refuse_on_every_host(is_busy, self._busy_message)

    def take_over(self, checked_step: int) -> None:
        """Becomes the owner of a workdir in a bucket. A run calls this after its checks, so a refused one stops nobody.

        Args:
            checked_step: the step of the latest checkpoint when the workdir was checked, or 0 if it had none.

        Raises:
            InputError: another run has saved a checkpoint since then.
        """
        if isinstance(self._folder, Path):
            return
        has_moved_on = hosts.is_first() and (workdir.latest_step(self._folder) or 0) != checked_step
        _refuse_on_every_host(has_moved_on, self._busy_message)
        if hosts.is_first():
            (self._folder / _OWNER_FILE).write_text(self._token)

    def check(self) -> None:
        """Raises `InputError` if another run has taken the workdir over."""
        if isinstance(self._folder, Path):
            return
        owner_file = self._folder / _OWNER_FILE
        is_replaced = hosts.is_first() and not (owner_file.exists() and owner_file.read_text() == self._token)
        _refuse_on_every_host(is_replaced, f"another run has taken over {self._folder}, so this one stops unsaved")


def _refuse_on_every_host(is_refused: bool, message: str) -> None:
    """Raises `InputError` on every host if any of them is refused."""
    if hosts.gather(is_refused).any():
        raise InputError(message)
