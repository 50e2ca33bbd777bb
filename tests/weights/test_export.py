"""Tests of `memot export`, and of tracking and fine-tuning from an export."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pytest

import memot_jax
from memot_jax.cli import main
from memot_jax.core.errors import InputError
from memot_jax.core.files import locked
from memot_jax.training import checkpoints
from memot_jax.weights.export import export
from memot_jax.weights.pretrained import import_weights
from memot_jax.weights.trained import describe, write_config
from tests import tiny
from tests.fixtures.make import MODELS, inputs_for
from tests.folders import write_sequence

# Tracks the frames in frames.npz with an export's programs. It cannot import this package, Flax or Orbax.
STABLEHLO_SCRIPT = """
import pathlib, sys
sys.modules.update(dict.fromkeys(["memot_jax", "data_pipelines", "flax", "orbax"]))
import jax, numpy as np

def read_program(name):
    return jax.export.deserialize(bytearray(pathlib.Path(f"export/stablehlo/{name}.bin").read_bytes()))

program = read_program("step")
step = jax.jit(program.call)
state = read_program("initial_state").call()
frames = np.load("frames.npz")
for frame in range(3):
    state, outputs = step(state, {name: frames[name][frame] for name in frames})
np.savez("outputs.npz", platforms=program.platforms, **outputs)
"""

# Runs `memot` on three devices, where the libraries of the `train` extra cannot be imported.
BARE_INSTALL_SCRIPT = """
import sys
sys.modules.update(dict.fromkeys(["array_record", "grain", "ml_collections", "tensorboardX", "tensorflow_datasets"]))
import jax
from memot_jax.cli import main
assert jax.device_count() == 3
sys.exit(main(sys.argv[1:]))
"""


@pytest.fixture(scope="module")
def original_export(tiny_run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("original") / "export"
    assert main(["export", str(tiny_run), f"--out={folder}"]) == 0
    return folder


@pytest.fixture
def exported(original_export, tmp_path):
    """An export of the tiny MeMOT, which the test may change."""
    return shutil.copytree(original_export, tmp_path / "export")


def largest_file(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return max(files, key=lambda path: path.stat().st_size)


def truncate_weights(folder):
    path = largest_file(folder)
    os.truncate(path, path.stat().st_size // 2)


def flip_one_bit(folder):
    path = largest_file(folder)
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def delete_weights(folder):
    shutil.rmtree(folder / "params")


def delete_config(folder):
    (folder / "config.json").unlink()


def raise_format_version(folder):
    config = json.loads((folder / "config.json").read_text())
    config["format_version"] += 1
    (folder / "config.json").write_text(json.dumps(config))


def test_a_moved_export_gives_the_same_tracks_as_its_workdir(memot, tiny_run, exported, tmp_path):
    moved = exported.rename(tmp_path / "elsewhere")
    assert sorted(path.name for path in moved.iterdir()) == ["config.json", "params"]
    sequence = write_sequence(tmp_path / "yard", frames=3)
    memot("track", sequence, "--model", tiny_run, "--out", tmp_path / "from_workdir")
    memot("track", sequence, "--model", moved, "--out", tmp_path / "from_export")
    expected = (tmp_path / "from_workdir/yard.txt").read_text()
    assert expected
    assert (tmp_path / "from_export/yard.txt").read_text() == expected


def test_an_export_is_read_and_written_on_another_number_of_devices_without_the_train_extra(exported, tmp_path):
    command = [sys.executable, "-c", BARE_INSTALL_SCRIPT, "export", exported, "--out", tmp_path / "copy"]
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "3"}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    assert (tmp_path / "copy/config.json").read_text() == (exported / "config.json").read_text()


@pytest.mark.parametrize("name", MODELS)
def test_tracking_reads_every_parameter_so_an_export_has_none_to_drop(name):
    model = MODELS[name]
    params = jax.eval_shape(model.init, jax.random.key(0))
    state = jax.eval_shape(model.initial_state)
    program = jax.export.export(jax.jit(model.step))(params, state, inputs_for(model, 0))
    param_indices = range(len(jax.tree.leaves(params)))
    assert set(param_indices) <= set(program.module_kept_var_idx)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (truncate_weights, "damaged"),
        (flip_one_bit, "damaged"),
        (delete_weights, "damaged"),
        (delete_config, "no config.json"),
        (raise_format_version, "upgrade"),
    ],
)
def test_a_damaged_export_or_a_newer_format_is_refused_in_one_line(memot, exported, tmp_path, damage, message):
    damage(exported)
    sequence = write_sequence(tmp_path / "yard")
    assert message in memot("track", sequence, "--model", exported, "--out", tmp_path, fails=True)


def test_the_reads_that_follow_a_failed_one_print_no_tracebacks(exported, tmp_path):
    truncate_weights(exported)
    # They would be printed by other threads or as Python exits, so this needs a process of its own.
    command = [sys.executable, "-m", "memot_jax", "export", exported, "--out", tmp_path / "copy"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 1
    (message,) = result.stderr.splitlines()
    assert "damaged" in message


def test_a_checkpoint_that_has_diverged_is_neither_tracked_with_nor_exported(memot, tmp_path):
    trained = memot_jax.load("mmtt-plus")
    nan_params = jax.tree.map(lambda array: np.full(array.shape, np.nan, array.dtype), trained.params)
    run = tmp_path / "run"
    write_config(run, describe(trained.model))
    checkpoints.save(run, 100, {"params": nan_params}, keep=1)
    boxes = tmp_path / "boxes.txt"
    boxes.write_text("1,-1,10,10,40,100,0.9\n2,-1,12,10,40,100,0.9\n")

    out = tmp_path / "out"
    assert "training diverged" in memot("track", boxes, "--model", run, "--out", out, fails=True)
    assert "training diverged" in memot("export", run, "--out", out, fails=True)
    assert not list(out.glob("*"))


def test_a_full_disk_is_named_and_the_earlier_export_stays(memot, exported, monkeypatch):
    full_disk = shutil.disk_usage(exported)._replace(free=1_000_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: full_disk)
    assert "needs 3 MB, and the disk has 1" in memot("export", "mmtt-plus", "--out", exported, fails=True)
    assert memot_jax.load(exported).model.classes == ("person", "car")


def test_an_export_replaces_an_earlier_export_but_not_a_workdir(memot, tiny_run, exported):
    assert "something other than an export" in memot("export", exported, "--out", tiny_run, fails=True)
    memot("export", "mmtt-plus", "--out", exported)
    assert memot_jax.load(exported).model == memot_jax.load("mmtt-plus").model
    assert [path.name for path in exported.parent.iterdir()] == ["export"]


def test_an_export_is_refused_as_a_workdir(memot, exported):
    assert "holds a model, not a run" in memot("train", "--config=synthetic", "--workdir", exported, fails=True)
    assert sorted(path.name for path in exported.iterdir()) == ["config.json", "params"]


def test_an_export_waits_for_another_run_that_is_writing_the_same_folder(exported):
    trained = memot_jax.load("mmtt-plus")
    with ThreadPoolExecutor() as pool:
        with locked(exported, "the test could not take the lock"):
            second_export = pool.submit(export, trained, exported)
            with pytest.raises(TimeoutError):
                second_export.result(timeout=1)
            assert not list(exported.parent.glob(".export-*"))  # It has not started to write.
        second_export.result()
    assert memot_jax.load(exported).model == trained.model


@pytest.mark.slow
@pytest.mark.parametrize("inputs", ["boxes", "images"])
def test_stablehlo_tracks_in_a_process_that_never_imports_this_package(memot, tiny_run, tmp_path, inputs):
    source = tiny_run if inputs == "images" else "mmtt-plus"
    capacity = 8
    memot("export", source, "--out", tmp_path / "export", "--stablehlo", "--capacity", capacity)

    trained = memot_jax.load(source)
    frames = [inputs_for(trained.model, frame) for frame in range(3)]
    state = jax.jit(trained.initial_state, static_argnums=0)(capacity)
    step = jax.jit(trained.step)
    for frame in frames:
        state, expected = step(trained.params, state, frame)
    expected = jax.device_get(expected)

    np.savez(tmp_path / "frames.npz", **jax.tree.map(lambda *arrays: np.stack(arrays), *frames))
    subprocess.run([sys.executable, "-c", STABLEHLO_SCRIPT], cwd=tmp_path, check=True)
    outputs = np.load(tmp_path / "outputs.npz")
    visible = outputs["visible"]
    assert outputs["platforms"].tolist() == ["cpu", "cuda", "tpu"]
    assert visible.any()
    assert outputs["ids"][visible].tolist() == expected.ids[expected.visible].tolist()
    np.testing.assert_allclose(outputs["boxes"][visible], expected.boxes[expected.visible], rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("classes", [("dog", "person"), ("car", "dog", "person")])
def test_fine_tuning_on_other_classes_keeps_the_known_ones_by_name(exported, classes):
    params, message = import_weights(tiny.model(classes=classes), str(exported))
    assert "new scores for dog" in message
    source_params = tiny.params()
    source_person = tiny.CONFIG.classes.index("person")
    for module, head_name in ("detector", "class_head"), ("memory_decoder", "objectness_head"):
        source_kernel = source_params[module][head_name]["kernel"]
        head = params[module][head_name]
        np.testing.assert_array_equal(head["kernel"][:, classes.index("person")], source_kernel[:, source_person])
        assert jax.nn.sigmoid(head["bias"][classes.index("dog")]) == pytest.approx(0.01)  # the focal loss's prior
    np.testing.assert_array_equal(params["first_dmat"], source_params["first_dmat"])


def test_fine_tuning_a_model_of_other_sizes_is_refused(exported):
    with pytest.raises(InputError, match=r"long/age has shape \(3, 32\), where the model needs \(5, 32\)"):
        import_weights(tiny.model(long_term=5), str(exported))
