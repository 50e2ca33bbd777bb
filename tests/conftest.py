import dataclasses
import json
import os
from pathlib import Path

import numpy as np
import pytest

from memot_jax.cli import main

# The commands would otherwise keep compiled programs in the user's home.
os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(Path(__file__).parents[1] / ".pytest_cache" / "xla"))
# Most of the tests' time goes into compiling tiny models, and this nearly halves it.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")


@pytest.fixture
def memot(capsys):
    """Runs the command line. A success returns its output; a failure, which must be asked for, its one line."""

    def run(*words, fails=False):
        capsys.readouterr()
        status = main([str(word) for word in words])
        out, err = capsys.readouterr()
        assert status == fails, err
        if fails:
            assert len(err.splitlines()) == 1, err
            return err
        return json.loads(out) if "--json" in words else out + err

    return run


@pytest.fixture(scope="session")
def benchmarks():
    """The folder of real data; docs/datasets.md describes it."""
    return Path(os.environ["MEMOT_DATA"])


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory):
    """A workdir of the tiny model, in which every proposal of every frame is born and lives on."""
    from memot_jax.training import checkpoints
    from memot_jax.weights.trained import write_config
    from tests import tiny

    folder = tmp_path_factory.mktemp("tiny_run")
    config = tiny.model(birth_threshold=0.0, track_threshold=0.0, capacity=24).config
    write_config(folder, {"architecture": "memot", "model": dataclasses.asdict(config)})
    checkpoints.save(folder, 1, {"params": tiny.params()}, keep=1)
    return folder


@pytest.fixture
def calls(monkeypatch):
    """In place of the network: a person on the left and a car on the right, in every image. Lists the images."""
    from memot_jax.detectors import detr as detector
    from memot_jax.models.detr import Proposals

    columns, seen = {name: 1 + index for index, name in enumerate(detector.COCO_CLASSES)}, []
    logits, boxes = np.zeros((100, 82)), np.full((100, 4), 0.1)
    boxes[:2], logits[2:, -1] = [[0.25, 0.5, 0.125, 0.5], [0.75, 0.5, 0.25, 0.25]], 12
    logits[0, columns["person"]] = logits[1, columns["car"]] = 12

    def apply(params, image):
        seen.append(image.shape)
        return Proposals(logits, boxes, np.eye(100, 256), np.zeros((24, 42, 256)))

    monkeypatch.setattr(detector, "_load_weights", lambda *_: detector._Weights(None, columns))
    monkeypatch.setattr(detector, "_run_network", apply)
    return seen
