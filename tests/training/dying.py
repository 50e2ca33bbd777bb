"""`memot`, in a process that sends itself a signal: python -m tests.training.dying SIGNAL MOMENT COUNT WORDS..."""

import itertools
import os
import pkgutil
import resource
import signal
import sys
import time

from memot_jax.cli import main

MOMENTS = {
    "preparing": "data_pipelines.footage:FrameOnDisk.labels",
    "stepping": "memot_jax.training.step:Stepper.place",
    "committing": "orbax.checkpoint._src.path.atomicity:AtomicRenameTemporaryPath.finalize",
    "validating": "memot_jax.training.validation:evaluate",
    "recording": "memot_jax.training.resuming:Progress.write",
}

if __name__ == "__main__":
    action, moment, count, *words = sys.argv[1:]
    owner, _, name = MOMENTS[moment].replace(":", ".").rpartition(".")
    original, calls = pkgutil.resolve_name(MOMENTS[moment]), itertools.count(1)

    def strike(*arguments, **options):
        if next(calls) == int(count):
            if action == "FULL":  # writes fail from here on, as on a full disk
                resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
            elif action == "LATE":
                time.sleep(35)  # longer than Gloo waits for a peer to connect
            else:
                os.kill(os.getpid(), signal.Signals[action])
        return original(*arguments, **options)

    setattr(pkgutil.resolve_name(owner), name, strike)
    sys.exit(main(words))
