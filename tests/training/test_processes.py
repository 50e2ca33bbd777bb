"""Real processes: on several devices and hosts, and killed at awkward moments."""

import os
import shutil
import signal
import socket
import subprocess
import sys

import jax
import numpy as np
import pytest

import memot_jax
from memot_jax.weights import workdir
from tests.training.runs import logged, write_experiment

pytestmark = pytest.mark.processes

FOUR = "--config.train.clips_per_device=4"


def start(folder, name, *options, dying=(), devices=1, **environment):
    program = ["tests.training.dying", *map(str, dying)] if dying else ["memot_jax"]
    words = ["train", f"--config={folder}/config.py", f"--workdir={folder / name}", *options]
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)} | environment
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen([sys.executable, "-m", *program, *words], env=environment, **pipes)


def finish(*processes, status=0, quiet=True):
    try:
        outputs = [process.communicate(timeout=400)[0] for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [status] * len(processes), outputs
    assert not (quiet and "Traceback" in "".join(outputs)), outputs
    return outputs[0]


def weights(folder):
    return np.concatenate([x.ravel() for x in jax.tree.leaves(memot_jax.load(folder).params)])


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A folder whose `whole` was trained without a stop, on one device, on four clips a step."""
    folder = write_experiment(tmp_path_factory.mktemp("processes"))
    finish(start(folder, "whole", FOUR))
    return folder


def assert_equal_within_rounding(run, name):
    whole, other = (logged(run / each) for each in ("whole", name))
    for scalar in "loss", "gradient_norm":
        assert other[scalar] == pytest.approx(whole[scalar], rel=1e-4)
    # Adam moves a weight by up to 2e-4 a step, even one whose gradient is nothing but rounding.
    assert np.quantile(np.abs(weights(run / name) - weights(run / "whole")), 0.99) < 1e-6


def test_four_devices_give_the_losses_and_weights_of_one_which_goes_on_by_accumulation(run):
    finish(start(run, "four", "--config.train.steps=4", devices=4))
    assert "4 clip(s) a step, not 1" in finish(start(run, "four"), status=1)
    finish(start(run, "four", "--config.train.accumulation=4"))
    assert_equal_within_rounding(run, "four")


def test_two_hosts_give_those_too_and_both_save_when_one_is_told_to_stop(run):
    port = free_port()
    slurm = {"SLURM_JOB_ID": "1", "SLURM_STEP_NODELIST": "127.0.0.1", "SLURM_NTASKS": "2", "SLURM_STEP_NUM_TASKS": "2"}
    slurm |= {"JAX_COORDINATOR_PORT": str(port), "JAX_COORDINATOR_BIND_ADDRESS": f"127.0.0.1:{port}"}
    tasks = [
        start(run, "two", dying=dying, devices=2, SLURM_PROCID=task, SLURM_LOCALID=task, **slurm)
        for task, dying in [("0", ()), ("1", ("SIGTERM", "stepping", 1))]
    ]
    assert "4 CPU device(s) on 2 host(s)" in finish(*tasks, status=143)
    assert workdir.steps(run / "two") == [1]

    by_hand = f"--coordinator=127.0.0.1:{free_port()}", "--hosts=2"
    late = [(), ("LATE", "stepping", 1)]
    finish(*(start(run, "two", *by_hand, f"--host={host}", dying=late[host], devices=2) for host in range(2)))
    assert_equal_within_rounding(run, "two")
    assert workdir.steps(run / "two" / "best") == workdir.steps(run / "whole" / "best")


def test_after_being_killed_again_and_again_a_run_ends_with_the_same_bits(run):
    options = FOUR, f"--config.data.cache={run}/another_cache"
    for moment, count, saved in [
        ("preparing", 10, []),  # with half the records written
        ("committing", 3, []),  # the first checkpoint, with all its files written
        ("committing", 5, [2]),  # the second, with one item of its two in place
        ("stepping", 2, [2, 3]),  # the first step on longer clips
        ("validating", 1, [3, 4]),
        ("recording", 2, [3, 4]),  # between the best checkpoint and its score
    ]:
        finish(start(run, "killed", *options, dying=("SIGKILL", moment, count)), status=-signal.SIGKILL)
        assert workdir.steps(run / "killed") == saved, moment
    finish(start(run, "killed", *options))
    for part in "", "best":
        assert weights(run / "killed" / part).tobytes() == weights(run / "whole" / part).tobytes()
    assert sorted(path.name for path in (run / "killed" / "checkpoints").iterdir()) == ["4", "5"]


def test_ctrl_c_and_sigterm_save_first(run):
    assert "saved at step 1" in finish(start(run, "asked", FOUR, dying=("SIGINT", "stepping", 1)), status=130)
    assert "saved at step 4" in finish(start(run, "asked", FOUR, dying=("SIGTERM", "stepping", 3)), status=143)
    finish(start(run, "asked", FOUR, "--config.data.workers=2"))
    assert weights(run / "asked").tobytes() == weights(run / "whole").tobytes()
    assert list(logged(run / "asked")["validation/HOTA"]) == [4, 5]


def test_a_disk_that_fills_in_mid_save_leaves_the_last_checkpoint_whole(run):
    shutil.copytree(run / "whole", run / "full")
    process = start(run, "full", FOUR, "--config.train.steps=6", dying=("FULL", "stepping", 1))
    assert "could not be written, and what was saved before is whole" in finish(process, status=1, quiet=False)
    assert workdir.steps(run / "full") == [4, 5]
    assert weights(run / "full").tobytes() == weights(run / "whole").tobytes()
