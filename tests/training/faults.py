"""Runs `memot` with a fault injected at the Nth call of a chosen function.

    python -m tests.training.faults FAULT POINT N ARGUMENTS...

FAULT is a signal's name, FULL_DISK or DELAY. POINT is a key of `FAULT_POINTS`.
"""

import itertools
import os
import pkgutil
import resource
import signal
import sys
import time

from memot_jax.cli import main

# The module or class that holds each function, and the function's name.
FAULT_POINTS = {
    "write_record": ("tensorflow_datasets.core.writer:Writer", "write"),
    "step": ("memot_jax.training.step:Trainer", "global_batch"),
    "commit": ("orbax.checkpoint._src.path.atomicity:AtomicRenameTemporaryPath", "finalize"),
    "validate": ("memot_jax.training.validation", "evaluate"),
    "write_progress": ("memot_jax.training.resuming:Progress", "write"),
}
_MAX_FILE_BYTES = 20_000  # enough for logs, but not for a checkpoint
_DELAY_SECONDS = 35  # longer than Gloo waits for a peer to connect


def cause(fault):
    if fault == "FULL_DISK":
        resource.setrlimit(resource.RLIMIT_FSIZE, (_MAX_FILE_BYTES, _MAX_FILE_BYTES))
    elif fault == "DELAY":
        time.sleep(_DELAY_SECONDS)
    else:
        os.kill(os.getpid(), signal.Signals[fault])


def inject(fault, point, call_number):
    owner_name, function_name = FAULT_POINTS[point]
    owner = pkgutil.resolve_name(owner_name)
    original = getattr(owner, function_name)
    calls = itertools.count(1)

    def with_fault(*args, **kwargs):
        if next(calls) == call_number:
            cause(fault)
        return original(*args, **kwargs)

    setattr(owner, function_name, with_fault)


if __name__ == "__main__":
    fault, point, call_number, *arguments = sys.argv[1:]
    inject(fault, point, int(call_number))
    sys.exit(main(arguments))
