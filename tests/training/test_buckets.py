"""Tests of workdirs and exports in a bucket, which is a mock on 127.0.0.1."""

import gc
import itertools
import signal
import subprocess
import sys

import jax
import numpy as np
import pytest

import memot_jax
from memot_jax.cli import main
from memot_jax.core.buckets import open_folder
from memot_jax.core.errors import InputError
from memot_jax.training.loaders.base import ImageLoader
from memot_jax.weights.export import export
from memot_jax.weights.trained import TrainedModel
from tests.bucket import serve_bucket
from tests.folders import write_detected
from tests.training import test_boxes
from tests.training.runs import (
    finish,
    free_port,
    logged_scalars,
    scores_of,
    start,
    toy_model,
    train_command,
    write_experiment,
)

pytestmark = pytest.mark.processes

_SYNTHETIC = "--config.data.kind=synthetic"  # which starts seconds sooner than data on disk
_UNAUTHORIZED = 401
_FORBIDDEN = 403


@pytest.fixture(scope="module")
def server():
    with serve_bucket() as server:
        yield server


@pytest.fixture
def bucket(server):
    """The mock of gs://bucket, which is empty and answers every request."""
    server.files.clear()
    server.intercept = lambda action, name: None
    return server


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A folder with the toy model's config, and a local workdir named `reference` that has run five steps."""
    with toy_model():
        folder = write_experiment(tmp_path_factory.mktemp("buckets"), "toy")
        assert main(train_command(folder, "reference", _SYNTHETIC)) == 0
        yield folder


def in_bucket(folder, *options):
    return train_command(folder, "unused", "--workdir=gs://bucket/run", _SYNTHETIC, *options)


def weights_of(model):
    params = model.params if isinstance(model, TrainedModel) else memot_jax.load(model).params
    return b"".join(array.tobytes() for array in jax.tree.leaves(params))


def test_a_run_in_a_bucket_resumes_to_the_weights_and_the_log_of_a_local_one(bucket, folder, memot, tmp_path):
    memot(*in_bucket(folder, "--dry-run"))
    assert not bucket.files

    memot(*in_bucket(folder, "--config.train.steps=4"))
    output = memot("train", "--config=gs://bucket/run/config.json", "--config.train.steps=5")
    assert "Resuming at step 4" in output
    assert "--model gs://bucket/run/best" in output
    assert bucket.names("run") == ["best", "checkpoints", "config.json", "owner.txt", "progress.json", "tensorboard"]
    assert bucket.names("run/checkpoints") == ["4", "5"]
    assert weights_of("gs://bucket/run") == weights_of(folder / "reference")
    assert weights_of("gs://bucket/run/best") == weights_of(folder / "reference/best")
    copy = bucket.download("run", tmp_path)
    assert logged_scalars(copy)["loss"] == logged_scalars(folder / "reference")["loss"]
    assert weights_of(copy) == weights_of(folder / "reference")

    fine_tuning = "--config.init.weights=gs://bucket/run", "--config.train.steps=1"
    assert "Starting from gs://bucket/run" in memot(*train_command(folder, "tuned", _SYNTHETIC, *fine_tuning))


def test_a_run_that_is_killed_in_mid_save_resumes_from_the_checkpoint_before(bucket, folder, memot, tmp_path):
    def kill_before_the_commit(action, name):
        if action == "write" and name == "run/checkpoints/3/commit_success.txt":
            process.kill()
            return _FORBIDDEN

    bucket.intercept = kill_before_the_commit
    process = start(in_bucket(folder))
    finish(process, status=-signal.SIGKILL)
    assert bucket.names("run/checkpoints") == ["2", "3"]

    bucket.intercept = lambda action, name: None
    assert "Resuming at step 2" in memot(*in_bucket(folder))
    assert bucket.names("run/checkpoints") == ["4", "5"]
    assert weights_of("gs://bucket/run") == weights_of(folder / "reference")
    assert list(logged_scalars(bucket.download("run", tmp_path))["loss"]) == [1, 2, 3, 4, 5]


def test_two_hosts_resume_and_save_in_a_bucket(bucket, folder, memot):
    no_validation = "--config.train.validate_every=0"
    two_clips = "--config.train.clips_per_device=2"
    memot(*train_command(folder, "two_clips", _SYNTHETIC, no_validation, two_clips))
    memot(*in_bucket(folder, no_validation, two_clips, "--config.train.steps=1"))

    cluster = f"--coordinator=127.0.0.1:{free_port()}", "--hosts=2"
    processes = [start(in_bucket(folder, no_validation, *cluster, f"--host={index}")) for index in range(2)]
    assert "Resuming at step 1" in finish(*processes)
    assert bucket.names("run/checkpoints") == ["4", "5"]
    expected = memot_jax.load(folder / "two_clips").params["output"]
    np.testing.assert_allclose(memot_jax.load("gs://bucket/run").params["output"], expected, atol=1e-6)


def test_synthetic_validation_scenes_are_written_to_a_temporary_folder(bucket, folder, memot, monkeypatch):
    images = []

    def validate(loader, model):
        images.extend(loader._validation_videos[0].images.values())
        assert images[0].is_file()
        return scores_of(50)

    monkeypatch.setattr(ImageLoader, "validate", validate)
    memot(*in_bucket(folder, "--config.train.steps=1"))
    assert not images[0].exists()
    assert "validation" not in bucket.names("run")


def test_a_run_stops_before_it_saves_once_another_has_taken_over(bucket, folder, capsys):
    def take_over_after_the_first_save(action, name):
        if action == "write" and name == "run/checkpoints/2/commit_success.txt":
            bucket.files["run/owner.txt"] = b"another run"

    bucket.intercept = take_over_after_the_first_save
    assert main(in_bucket(folder)) == 1
    assert "another run has taken over gs://bucket/run" in capsys.readouterr().err.splitlines()[-1]
    assert bucket.names("run/checkpoints") == ["2"]


def test_a_run_is_refused_if_another_saves_while_it_prepares(bucket, folder, capsys, monkeypatch):
    original_prepare = ImageLoader.prepare
    files_of_other_run = {}

    def let_another_run_save(loader):
        monkeypatch.setattr(ImageLoader, "prepare", original_prepare)
        assert main(in_bucket(folder, "--config.train.steps=1")) == 0
        files_of_other_run.update(bucket.files)
        return original_prepare(loader)

    monkeypatch.setattr(ImageLoader, "prepare", let_another_run_save)
    assert main(in_bucket(folder, "--config.train.seed=2")) == 1
    assert "another run is training in gs://bucket/run" in capsys.readouterr().err.splitlines()[-1]
    assert bucket.files == files_of_other_run


def test_rollouts_are_kept_in_the_bucket_for_as_long_as_a_checkpoint_needs_them(bucket, memot, tmp_path):
    write_detected(tmp_path / "data/yard", frames=60)
    settings = test_boxes.SMALL_RUN | {"history_epochs": 1, "save_every": 1, "validate_every": 0}
    command = [*test_boxes.train_command(tmp_path, "unused", **settings), "--workdir=gs://bucket/run"]
    memot(*command)
    assert bucket.names("run/histories") == ["1.npz", "2.npz"]
    expected = weights_of("gs://bucket/run")

    del bucket.files["run/checkpoints/6/commit_success.txt"]
    assert "Resuming at step 5" in memot(*command)  # which is in the middle of an epoch
    assert weights_of("gs://bucket/run") == expected


def test_an_export_in_a_bucket_gives_the_same_tracks(bucket, memot, tmp_path):
    bucket.files["model/"] = b""  # as Google's console makes a folder
    memot("export", "mmtt-plus", "--out", "gs://bucket/model")
    assert bucket.names("model") == ["", "config.json", "params"]
    boxes = write_detected(tmp_path / "yard") / "det/det.txt"
    memot("track", boxes, "--out", tmp_path / "shipped")
    memot("track", boxes, "--model", "gs://bucket/model", "--out", tmp_path / "exported")
    (expected,) = (tmp_path / "shipped").glob("*.txt")
    assert (tmp_path / "exported" / expected.name).read_text() == expected.read_text() != ""


# After a failed upload, gcsfs frees its buffer in an order that Python warns of.
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_an_export_that_fails_at_any_point_leaves_a_whole_one(bucket, folder):
    earlier = memot_jax.load(folder / "reference/best")
    later = memot_jax.load(folder / "reference")
    versions = [weights_of(earlier), weights_of(later)]

    def export_with_failure(trained, allowed_changes):
        changes = itertools.count()
        bucket.intercept = lambda action, _: action != "read" and next(changes) >= allowed_changes and _FORBIDDEN
        with open_folder("gs://bucket/model") as destination:
            export(trained, destination)

    export_with_failure(earlier, allowed_changes=np.inf)
    first_export = dict(bucket.files)
    found = []
    for allowed_changes in itertools.count(0, 7):
        bucket.files = dict(first_export)
        try:
            export_with_failure(later, allowed_changes)
            break
        except InputError:
            found.append(versions.index(weights_of("gs://bucket/model")))
        with pytest.raises(InputError):  # A second failure must not lose what the first one left.
            export_with_failure(later, allowed_changes=3)
        assert weights_of("gs://bucket/model") == versions[found[-1]]
    gc.collect()
    assert found == sorted(found)
    assert set(found) == {0, 1}
    assert bucket.names("model") == ["config.json", "params"]


def test_an_export_does_not_replace_other_files(bucket, memot):
    bucket.files["model/params/notes.txt"] = b"mine"
    assert "something other than an export" in memot("export", "mmtt-plus", "--out", "gs://bucket/model", fails=True)
    assert bucket.files == {"model/params/notes.txt": b"mine"}


@pytest.mark.parametrize(
    ("address", "status", "message"),
    [
        ("gs://other/run", None, "there is no bucket named other"),
        ("gs://bucket/run", _UNAUTHORIZED, "gcloud auth application-default login"),
        ("gs://bucket/run", _FORBIDDEN, "denied access"),
    ],
)
def test_a_bucket_that_cannot_be_used_is_refused_in_one_line(bucket, folder, memot, caplog, address, status, message):
    bucket.intercept = lambda action, name: status
    assert message in memot(*train_command(folder, "unused", f"--workdir={address}"), fails=True)
    assert message in memot("export", "mmtt-plus", "--out", address, fails=True)
    with pytest.raises(InputError, match=message):
        memot_jax.load(address)
    assert not caplog.records


def test_a_shipped_model_loads_without_the_libraries_for_buckets():
    code = "import sys, memot_jax; memot_jax.load(); print({'fsspec', 'gcsfs', 'orbax'} & sys.modules.keys())"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert result.stdout == "set()\n"
