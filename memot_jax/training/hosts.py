"""Several processes as one run, through `jax.distributed`. With one process, all of this does nothing."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from memot_jax.core.errors import InputError
from memot_jax.core.terminal import console


def connect(coordinator: str | None, hosts: int | None, host: int | None, detect: bool) -> None:
    """Join the other hosts, if there are any. It must come before any other use of JAX."""
    if (coordinator, hosts, host) != (None, None, None):
        if not coordinator or hosts is None or host not in range(hosts):
            raise InputError("give --coordinator ADDRESS:PORT, --hosts N and --host I together, with I from 0 to N - 1")
        own = coordinator if coordinator.startswith(("127.", "localhost:")) else None  # keep it off the network
        jax.distributed.initialize(coordinator, hosts, host, None, "deactivate", coordinator_bind_address=own)
    elif (tasks := int(os.environ.get("SLURM_STEP_NUM_TASKS", 1))) > 1:
        # JAX would give each task one GPU, even a task that has its node to itself.
        alone = tasks == int(os.environ.get("SLURM_STEP_NUM_NODES", 0))
        gpus = list(range(int(os.environ.get("SLURM_GPUS_ON_NODE", 0)))) if alone else []
        jax.distributed.initialize(local_device_ids=gpus or None, cluster_detection_method="slurm")
    elif detect or "," in os.environ.get("TPU_WORKER_HOSTNAMES", ""):
        try:
            jax.distributed.initialize()
        except ValueError as error:
            raise InputError(f"JAX found no cluster ({error}); give --coordinator, --hosts and --host") from error
    if jax.process_count() > 1 and not jax.distributed.is_initialized():
        raise InputError(f"this is one of {jax.process_count()} hosts: run the command on each, with --distributed")
    console.quiet = not is_first()
    wait()  # now, while all are here: the first meeting has a time limit


def is_first() -> bool:
    """Whether this is the host that prints, validates, and writes what is not a checkpoint."""
    return bool(jax.process_index() == 0)


def gather(value: Any) -> np.ndarray:
    """Each host's number, in order. All must call it."""
    return np.asarray(multihost_utils.process_allgather(np.array(value)) if jax.process_count() > 1 else [value])


def wait() -> None:
    """Until every host has come here."""
    gather(0)


@contextlib.contextmanager
def first_host_first() -> Iterator[None]:
    """The others enter the block when the first has left it, and so find what it cached."""
    if not is_first():
        wait()
    yield
    if is_first():
        wait()
