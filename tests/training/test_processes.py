"""Tests of training in real processes: on several devices and hosts, and with crashes at awkward moments."""

import shutil
import signal

import jax
import numpy as np
import pytest

import memot_jax
from memot_jax.core.files import locked
from memot_jax.weights import workdir
from tests.training.runs import finish, free_port, logged_scalars, start, train_command, write_experiment

pytestmark = pytest.mark.processes

FOUR_CLIPS = "--config.train.clips_per_device=4"


def start_run(folder, name, *options, **process_options):
    return start(train_command(folder, name, *options), **process_options)


def flat_weights(folder):
    return np.concatenate([array.ravel() for array in jax.tree.leaves(memot_jax.load(folder).params)])


def assert_identical_weights(folder, reference):
    assert flat_weights(folder).tobytes() == flat_weights(reference).tobytes()


def assert_equal_within_rounding(folder, reference):
    scalars = logged_scalars(folder)
    expected = logged_scalars(reference)
    for name in "loss", "gradient_norm":
        assert scalars[name] == pytest.approx(expected[name], rel=1e-4)
    # A few weights differ by more: Adam moves a weight by up to 2e-4 a step, even if its gradient is only rounding.
    assert np.quantile(np.abs(flat_weights(folder) - flat_weights(reference)), 0.99) < 1e-6


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A folder with a workdir named `reference`, which was trained without a stop on one device, four clips a step."""
    folder = write_experiment(tmp_path_factory.mktemp("processes"))
    finish(start_run(folder, "reference", FOUR_CLIPS))
    return folder


def test_a_run_on_four_devices_resumes_on_one_with_accumulation_and_matches_the_reference(folder):
    finish(start_run(folder, "four", "--config.train.steps=4", devices=4))
    assert "4 clip(s) a step, not 1" in finish(start_run(folder, "four"), status=1)
    finish(start_run(folder, "four", "--config.train.accumulation=4"))
    assert_equal_within_rounding(folder / "four", folder / "reference")


def test_two_hosts_save_when_one_is_terminated_and_resume_to_match_the_reference(folder):
    port = free_port()

    def start_slurm_task(task, fault=()):
        environment = {
            "SLURM_JOB_ID": "1",
            "SLURM_STEP_NODELIST": "127.0.0.1",
            "SLURM_NTASKS": "2",
            "SLURM_STEP_NUM_TASKS": "2",
            "SLURM_PROCID": str(task),
            "SLURM_LOCALID": str(task),
            "JAX_COORDINATOR_PORT": str(port),
            "JAX_COORDINATOR_BIND_ADDRESS": f"127.0.0.1:{port}",
        }
        return start_run(folder, "two", fault=fault, devices=2, environment=environment)

    output = finish(start_slurm_task(0), start_slurm_task(1, fault=("SIGTERM", "step", 1)), status=143)
    assert "4 CPU device(s) on 2 host(s)" in output
    assert workdir.steps(folder / "two") == [1]

    cluster = f"--coordinator=127.0.0.1:{free_port()}", "--hosts=2"
    first_host = start_run(folder, "two", *cluster, "--host=0", devices=2)
    late_host = start_run(folder, "two", *cluster, "--host=1", devices=2, fault=("DELAY", "step", 1))
    finish(first_host, late_host)
    assert_equal_within_rounding(folder / "two", folder / "reference")
    assert workdir.steps(folder / "two") == [4, 5]
    assert workdir.steps(folder / "two/best") == workdir.steps(folder / "reference/best")


def test_both_hosts_are_refused_if_the_workdir_is_busy(tmp_path):
    folder = write_experiment(tmp_path)
    cluster = f"--coordinator=127.0.0.1:{free_port()}", "--hosts=2"
    with locked(folder / "busy/training", "the test could not take the lock"):
        processes = [start_run(folder, "busy", *cluster, f"--host={index}") for index in range(2)]
        assert "another run is training" in finish(*processes, status=1)


def test_sigterm_stops_a_host_that_prepares_the_data_and_one_that_waits_for_it(tmp_path):
    folder = write_experiment(tmp_path, "toy")
    options = f"--coordinator=127.0.0.1:{free_port()}", "--hosts=2", "--config.train.validate_every=0"
    preparing_host = start_run(folder, "run", *options, "--host=0", fault=("DELAY", "write_record", 1))
    waiting_host = start_run(folder, "run", *options, "--host=1")
    assert any(line.startswith("Preparing") for line in preparing_host.stdout)
    waiting_host.terminate()
    preparing_host.terminate()
    finish(preparing_host, waiting_host, status=-signal.SIGTERM)


def test_a_run_that_is_killed_repeatedly_ends_with_identical_weights(folder):
    options = FOUR_CLIPS, f"--config.data.cache={folder}/empty_cache"
    for point, call_number, saved_steps in [
        ("write_record", 4, []),  # with half of the records written
        ("commit", 3, []),  # in the first checkpoint, with all its files written
        ("commit", 5, [2]),  # in the second, with one of its two items in place
        ("step", 2, [2, 3]),  # at the first step on longer clips
        ("validate", 1, [3, 4]),
        ("write_progress", 2, [3, 4]),  # between saving the best checkpoint and saving its score
    ]:
        finish(start_run(folder, "killed", *options, fault=("SIGKILL", point, call_number)), status=-signal.SIGKILL)
        assert workdir.steps(folder / "killed") == saved_steps, point
    finish(start_run(folder, "killed", *options))
    assert_identical_weights(folder / "killed", folder / "reference")
    assert_identical_weights(folder / "killed/best", folder / "reference/best")
    assert sorted(path.name for path in (folder / "killed/checkpoints").iterdir()) == ["4", "5"]


def test_ctrl_c_and_sigterm_save_before_stopping(folder):
    output = finish(start_run(folder, "stopped", FOUR_CLIPS, fault=("SIGINT", "step", 1)), status=130)
    assert "saved at step 1" in output
    output = finish(start_run(folder, "stopped", FOUR_CLIPS, fault=("SIGTERM", "step", 3)), status=143)
    assert "saved at step 4" in output
    finish(start_run(folder, "stopped", FOUR_CLIPS, "--config.data.workers=2"))
    assert_identical_weights(folder / "stopped", folder / "reference")
    assert list(logged_scalars(folder / "stopped")["validation/HOTA"]) == [4, 5]


def test_a_disk_that_fills_during_a_save_leaves_the_last_checkpoint_intact(folder):
    shutil.copytree(folder / "reference", folder / "full")
    process = start_run(folder, "full", FOUR_CLIPS, "--config.train.steps=6", fault=("FULL_DISK", "step", 1))
    output = finish(process, status=1, allow_tracebacks=True)
    assert "could not be written, and what was saved before is intact" in output
    assert workdir.steps(folder / "full") == [4, 5]
    assert_identical_weights(folder / "full", folder / "reference")
