"""Tests of the GPUs that a task under Slurm asks JAX for."""

import jax
import pytest

from memot_jax.training import hosts


@pytest.mark.parametrize(
    ("tasks", "visible_gpus", "gpus_on_node", "expected"),
    [
        pytest.param(8, "0", 4, [0], id="each task sees one GPU, which a cgroup has renumbered"),
        pytest.param(8, "3", 4, [0], id="each task sees one GPU, under the node's number"),
        pytest.param(8, "0,1,2,3", 4, None, id="four tasks see all of their node's GPUs"),
        pytest.param(2, "0,1,2,3", 4, [0, 1, 2, 3], id="a task has a node to itself"),
        pytest.param(2, "", 0, None, id="there is no GPU"),
    ],
)
def test_a_slurm_task_asks_only_for_gpus_that_it_sees(monkeypatch, tasks, visible_gpus, gpus_on_node, expected):
    calls = []
    monkeypatch.setattr(jax.distributed, "initialize", lambda **arguments: calls.append(arguments))
    monkeypatch.setenv("SLURM_STEP_NUM_NODES", "2")
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", str(tasks))
    monkeypatch.setenv("SLURM_GPUS_ON_NODE", str(gpus_on_node))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible_gpus)
    hosts.connect(None, None, None, auto_detect=False)
    assert calls == [{"local_device_ids": expected, "cluster_detection_method": "slurm"}]
