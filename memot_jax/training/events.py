"""Writing a run's TensorBoard events, in a local workdir or in a bucket."""

import contextlib
import time
from pathlib import Path
from typing import Any

from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event

from memot_jax.core.buckets import AnyPath, scratch_for

_UPLOAD_SECONDS = 60  # the least time between two uploads that `write` makes


class EventLog(contextlib.ExitStack):
    """A context manager that writes a new file of events in a folder.

    A file in a bucket cannot be appended to. So it is written locally, and uploaded whole from time to time.
    """

    def __init__(self, folder: AnyPath) -> None:
        super().__init__()
        self._folder = folder
        self._local_folder = self.enter_context(scratch_for(folder))
        self._local_folder.mkdir(exist_ok=True)
        self._last_upload = time.monotonic()
        self.callback(self.upload)
        # `SummaryWriter` is not used, because a full disk kills its thread, and logging then blocks for ever.
        writer = EventsWriter(str(self._local_folder / "events"), f".{time.time_ns()}")
        self._writer = self.enter_context(contextlib.closing(writer))

    def write(self, step: int, **fields: Any) -> None:
        """Adds an event with these fields of TensorBoard's `Event`."""
        self._writer.write_event(Event(wall_time=time.time(), step=step, **fields))
        self._writer.flush()
        if time.monotonic() - self._last_upload > _UPLOAD_SECONDS:
            self.upload()

    def upload(self) -> None:
        """Brings the file in the bucket up to date. It does nothing for a local folder."""
        if not isinstance(self._folder, Path):
            for file in self._local_folder.iterdir():
                (self._folder / file.name).write_bytes(file.read_bytes())
        self._last_upload = time.monotonic()
