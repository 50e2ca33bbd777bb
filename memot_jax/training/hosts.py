"""Multi-host training through `jax.distributed`. Every function also works in a run with one host."""

import contextlib
import os
import signal
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from memot_jax.core.errors import InputError
from memot_jax.core.terminal import console


def connect(coordinator: str | None, host_count: int | None, host_index: int | None, auto_detect: bool) -> None:
    """Joins the other hosts, if there are any. It must be called before any other use of JAX.

    Slurm jobs and TPU pods are recognized by their environment variables, and need no arguments.

    Args:
        coordinator: host 0's address and port, for a cluster that is set up by hand.
        host_count: the number of hosts in that cluster.
        host_index: this host's index in it, from 0.
        auto_detect: whether to let JAX look for a cluster, as under Open MPI.
    """
    # That service would replace the handler of SIGTERM with its own, which only takes note of the signal.
    jax.config.update("jax_enable_preemption_service", False)
    slurm_tasks = int(os.environ.get("SLURM_STEP_NUM_TASKS", 1))
    on_tpu_pod = "," in os.environ.get("TPU_WORKER_HOSTNAMES", "")
    if (coordinator, host_count, host_index) != (None, None, None):
        _connect_by_address(coordinator, host_count, host_index)
    elif slurm_tasks > 1:
        jax.distributed.initialize(local_device_ids=_gpus_of_slurm_task(slurm_tasks), cluster_detection_method="slurm")
    elif auto_detect or on_tpu_pod:
        try:
            jax.distributed.initialize()
        except ValueError as error:
            raise InputError(f"JAX found no cluster ({error}); give --coordinator, --hosts and --host") from error

    if jax.process_count() > 1 and not jax.distributed.is_initialized():
        raise InputError(f"this is one of {jax.process_count()} hosts: run the command on each, with --distributed")
    if jax.process_count() > 1:
        # Python cannot run a handler while this host waits for another, so these end the process until training starts.
        for signal_number in signal.SIGINT, signal.SIGTERM:
            signal.signal(signal_number, signal.SIG_DFL)
    console.quiet = not is_first()
    barrier()  # The first collective operation has a timeout, so it is run while the hosts are still in step.


def is_first() -> bool:
    """Returns whether this is host 0, which prints, validates, and writes every file but the checkpoints."""
    return bool(jax.process_index() == 0)


def gather(value: Any) -> np.ndarray:
    """Returns every host's scalar, as an array of shape [hosts]. Every host must call this."""
    if jax.process_count() == 1:
        return np.asarray([value])
    return np.asarray(multihost_utils.process_allgather(np.array(value)))


def barrier() -> None:
    """Blocks until every host has called this."""
    gather(0)


@contextlib.contextmanager
def first_host_first() -> Iterator[None]:
    """Runs the block on the first host and then on the others, which can read what the first has cached."""
    if not is_first():
        barrier()
    yield
    if is_first():
        barrier()


def _connect_by_address(coordinator: str | None, host_count: int | None, host_index: int | None) -> None:
    if not coordinator or host_count is None or host_index not in range(host_count):
        raise InputError("give --coordinator ADDRESS:PORT, --hosts N and --host I together, with I from 0 to N - 1")
    # JAX listens on every interface by default, which a run on one machine does not need.
    is_loopback = coordinator.startswith(("127.", "localhost:"))
    jax.distributed.initialize(
        coordinator_address=coordinator,
        num_processes=host_count,
        process_id=host_index,
        cluster_detection_method="deactivate",
        coordinator_bind_address=coordinator if is_loopback else None,
    )


def _gpus_of_slurm_task(tasks: int) -> list[int] | None:
    """Returns the indices of this task's GPUs among those that it sees.

    None leaves the choice to JAX, which takes the one GPU whose index is the task's on its node.
    """
    visible_gpus = os.environ.get("CUDA_VISIBLE_DEVICES", "")
    if visible_gpus and "," not in visible_gpus:  # as with --gpus-per-task=1, where each task's GPU has index 0
        return [0]
    has_whole_node = tasks == int(os.environ.get("SLURM_STEP_NUM_NODES", 0))
    gpu_count = int(os.environ.get("SLURM_GPUS_ON_NODE", 0))
    return list(range(gpu_count)) if has_whole_node and gpu_count else None
