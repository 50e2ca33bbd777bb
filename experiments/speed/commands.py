"""Benchmarks of whole processes, from launching Python to its exit."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from experiments.speed.timing import Row, format_duration, speedup_row, time_interleaved, time_median, time_once
from memot_jax.io.sequences import find_sequences

_TRACKEVAL_SCRIPT = """
import json, sys, trackeval
from trackeval.metrics import CLEAR, HOTA, Identity
outputs = "PRINT_CONFIG PRINT_RESULTS TIME_PROGRESS OUTPUT_SUMMARY OUTPUT_DETAILED PLOT_CURVES"
quiet = dict.fromkeys(outputs.split(), False)
dataset = trackeval.datasets.MotChallenge2DBox(json.loads(sys.argv[1]) | quiet)
results, _ = trackeval.Evaluator(quiet | {"LOG_ON_ERROR": None}).evaluate([dataset], [HOTA(), CLEAR(), Identity()])
print(100 * results["MotChallenge2DBox"]["MPNTrack"]["COMBINED_SEQ"]["pedestrian"]["HOTA"]["HOTA"].mean())
"""
_FIRST_UPDATE_SCRIPT = "import memot_jax; assert len(memot_jax.Tracker().update([[10, 20, 50, 120]], [0.9])) == 1"
_HOTA_TOLERANCE = 1e-6


def evaluate(root: Path) -> Iterator[Row]:
    """Times `memot evaluate` against TrackEval, on MPNTrack's results for all of MOT17's training set."""
    truth = root / "MOT17/train"
    results = root / "results/MOT17/MPNTrack"
    trackeval_config = {
        "GT_FOLDER": str(truth),
        "TRACKERS_FOLDER": str(results.parent),
        "TRACKERS_TO_EVAL": [results.name],
        "TRACKER_SUB_FOLDER": "",
        "SKIP_SPLIT_FOL": True,
        "SEQ_INFO": {sequence.name: sequence.length for sequence in find_sequences(truth)},
    }

    def our_hota() -> float:
        output = _run_python("-m", "memot_jax", "evaluate", str(truth), str(results), "--json")
        return float(json.loads(output)["combined"]["HOTA"])

    def trackeval_hota() -> float:
        output = _run_python("-c", _TRACKEVAL_SCRIPT, json.dumps(trackeval_config))
        return float(output.split()[-1])

    assert abs(our_hota() - trackeval_hota()) < _HOTA_TOLERANCE
    times = time_interleaved({"ours": our_hota, "TrackEval": trackeval_hota}, rounds=2)
    yield speedup_row("`memot evaluate` on MOT17", times, "TrackEval")


def start(_: Path) -> Iterator[Row]:
    """Times `memot --help`, and a first `Tracker.update` with an empty and with a filled compilation cache."""
    seconds = time_median(lambda: _run_python("-m", "memot_jax", "--help"), count=5)
    yield Row("`memot --help`", "", format_duration(seconds))
    with tempfile.TemporaryDirectory() as cache:

        def first_update() -> None:
            _run_python("-c", _FIRST_UPDATE_SCRIPT, JAX_COMPILATION_CACHE_DIR=cache)

        cold = time_once(first_update)
        warm = time_median(first_update, count=3)
    yield Row("A new process's first `update()`", f"{format_duration(cold)} with no cache", format_duration(warm))


def _run_python(*arguments: str, **environment: str) -> str:
    """Runs Python with these arguments and extra environment variables, and returns its standard output."""
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=os.environ | environment, check=True, stdout=subprocess.PIPE, text=True).stdout
