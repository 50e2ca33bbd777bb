"""Whole processes."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from experiments.speed.timing import Row, duration, race, ratio, seconds
from memot_jax.io.sequences import find_sequences

_TRACKEVAL = """
import json, sys, trackeval
from trackeval.metrics import CLEAR, HOTA, Identity
outputs = "PRINT_CONFIG PRINT_RESULTS TIME_PROGRESS OUTPUT_SUMMARY OUTPUT_DETAILED PLOT_CURVES"
quiet = dict.fromkeys(outputs.split(), False)
dataset = trackeval.datasets.MotChallenge2DBox(json.loads(sys.argv[1]) | quiet)
results, _ = trackeval.Evaluator(quiet | {"LOG_ON_ERROR": None}).evaluate([dataset], [HOTA(), CLEAR(), Identity()])
print(100 * results["MotChallenge2DBox"]["MPNTrack"]["COMBINED_SEQ"]["pedestrian"]["HOTA"]["HOTA"].mean())
"""
_FIRST_UPDATE = "import memot_jax; assert len(memot_jax.Tracker().update([[10, 20, 50, 120]], [0.9])) == 1"


def evaluate(root: Path) -> Iterator[Row]:
    """MPNTrack's results on all of MOT17's training set."""
    truth, results = root / "MOT17/train", root / "results/MOT17"
    dataset = {
        "GT_FOLDER": str(truth),
        "TRACKERS_FOLDER": str(results),
        "TRACKERS_TO_EVAL": ["MPNTrack"],
        "TRACKER_SUB_FOLDER": "",
        "SKIP_SPLIT_FOL": True,
        "SEQ_INFO": {sequence.name: sequence.length for sequence in find_sequences(truth)},
    }
    calls = {
        "ours": lambda: _python("-m", "memot_jax", "evaluate", str(truth), str(results / "MPNTrack"), "--json"),
        "TrackEval": lambda: _python("-c", _TRACKEVAL, json.dumps(dataset)),
    }
    assert abs(json.loads(calls["ours"]())["combined"]["HOTA"] - float(calls["TrackEval"]().split()[-1])) < 1e-6
    yield ratio("`memot evaluate` on MOT17", race(calls, 2), "TrackEval", 2)


def start(_: Path) -> Iterator[Row]:
    """From launching Python to its exit."""
    taken = race({"": lambda: _python("-m", "memot_jax", "--help")}, 5)[""]
    yield Row("`memot --help`", "", duration(taken), "0.3 s")
    with tempfile.TemporaryDirectory() as cache:

        def first_update() -> None:
            _python("-c", _FIRST_UPDATE, JAX_COMPILATION_CACHE_DIR=cache)

        cold, warm = seconds(first_update), race({"": first_update}, 3)[""]
    yield Row("A new process's first `update()`", f"{duration(cold)} the first time ever", duration(warm), "3 s")


def _python(*arguments: str, **environment: str) -> str:
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=os.environ | environment, check=True, stdout=subprocess.PIPE, text=True).stdout
