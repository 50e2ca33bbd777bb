"""TrackEval's scores, from its own reading of the files."""

import numpy as np
import pytest

from memot_jax.io.sequences import Sequence


def assert_equals_trackeval(report, truth, results, benchmark):
    """Every field of `memot evaluate --json`, for each sequence and pooled."""
    import trackeval

    lengths = {name: Sequence.at(truth / name).length for name in report["sequences"]}
    dataset = trackeval.datasets.MotChallenge2DBox(
        {
            "GT_FOLDER": str(truth),
            "TRACKERS_FOLDER": str(results.parent),
            "TRACKERS_TO_EVAL": [results.name],
            "TRACKER_SUB_FOLDER": "",
            "BENCHMARK": benchmark,
            "SKIP_SPLIT_FOL": True,
            "SEQ_INFO": lengths,
            "PRINT_CONFIG": False,
        }
    )
    metrics = trackeval.metrics.HOTA(), trackeval.metrics.CLEAR(), trackeval.metrics.Identity()
    expected = {}
    for name in lengths:
        data = dataset.get_preprocessed_seq_data(dataset.get_raw_seq_data(results.name, name), "pedestrian")
        expected[name] = {field: value for m in metrics for field, value in m.eval_sequence(data).items()}
    expected["combined"] = {field: value for m in metrics for field, value in m.combine_sequences(expected).items()}
    for name, scores in {**report["sequences"], "combined": report["combined"]}.items():
        for field, value in scores.items():
            scale = 1 if isinstance(value, int) else 100
            assert value == pytest.approx(scale * np.mean(expected[name][field]), abs=1e-6), (name, field)
