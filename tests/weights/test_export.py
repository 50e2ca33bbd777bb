import json
import os
import shutil
import subprocess
import sys

import jax
import numpy as np
import pytest

import memot_jax
from memot_jax.core.errors import InputError
from memot_jax.weights.pretrained import import_weights
from tests import tiny
from tests.fixtures.make import MODELS, inputs_for
from tests.folders import write_sequence

STRANGER = """
import pathlib, sys
sys.modules.update(dict.fromkeys(["memot_jax", "data_pipelines", "flax", "orbax"]))
import jax, numpy as np
start, step = (jax.export.deserialize(bytearray(pathlib.Path(f"export/stablehlo/{name}.bin").read_bytes()))
               for name in ("initial_state", "step"))
state, frames, call = start.call(), np.load("frames.npz"), jax.jit(step.call)
for t in range(3):
    state, outputs = call(state, {name: frames[name][t] for name in frames})
np.savez("outputs.npz", platforms=step.platforms, **outputs)
"""


@pytest.fixture
def exported(memot, tiny_run, tmp_path):
    memot("export", tiny_run, "--out", tmp_path / "export")
    return tmp_path / "export"


def test_an_export_that_has_been_moved_gives_the_tracks_of_its_workdir(memot, tiny_run, exported, tmp_path):
    moved, sequence = exported.rename(tmp_path / "elsewhere"), write_sequence(tmp_path / "yard", frames=3)
    assert sorted(path.name for path in moved.iterdir()) == ["config.json", "params"]
    for model, out in (tiny_run, "a"), (moved, "b"):
        memot("track", sequence, "--model", model, "--out", tmp_path / out)
    assert (tmp_path / "a/yard.txt").read_text() == (tmp_path / "b/yard.txt").read_text() != ""


def test_an_export_loads_on_another_number_of_devices(exported):
    code = "import jax, memot_jax, sys; assert jax.device_count() == 3; memot_jax.load(sys.argv[1])"
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "3"}
    assert subprocess.run([sys.executable, "-c", code, exported], env=environment, check=False).returncode == 0


@pytest.mark.parametrize("name", MODELS)
def test_tracking_reads_every_parameter_so_an_export_has_none_to_drop(name):
    model = MODELS[name]
    arguments = jax.eval_shape(lambda: (model.init(jax.random.key(0)), model.initial_state()))
    read = jax.export.export(jax.jit(model.step))(*arguments, inputs_for(model, 0)).module_kept_var_idx
    assert set(range(len(jax.tree.leaves(arguments[0])))) <= set(read)


@pytest.mark.parametrize("damage", ["cut", "flipped", "missing", "newer", "no config"])
def test_a_damaged_export_or_a_newer_format_is_refused_in_one_line(memot, exported, tmp_path, damage):
    largest = max((path for path in exported.rglob("*") if path.is_file()), key=lambda path: path.stat().st_size)
    data, config = bytearray(largest.read_bytes()), exported / "config.json"
    data[len(data) // 2] ^= 1
    {
        "cut": lambda: os.truncate(largest, len(data) // 2),
        "flipped": lambda: largest.write_bytes(data),
        "missing": lambda: shutil.rmtree(exported / "params"),
        "newer": lambda: config.write_text(json.dumps(json.loads(config.read_text()) | {"format_version": 2})),
        "no config": config.unlink,
    }[damage]()
    line = memot("track", write_sequence(tmp_path / "a"), "--model", exported, "--out", tmp_path, fails=True)
    assert {"newer": "upgrade", "no config": "no config.json"}.get(damage, "damaged") in line


def test_a_full_disk_is_named_and_the_earlier_export_stays(memot, exported, monkeypatch):
    full = shutil.disk_usage(exported)._replace(free=1_000_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: full)
    assert "needs 3 MB, and the disk has 1" in memot("export", "mmtt-plus", "--out", exported, fails=True)
    assert memot_jax.load(exported).model.classes == ("person", "car")


def test_only_an_earlier_export_is_replaced_and_none_is_trained_into(memot, tiny_run, exported):
    assert "something other than an export" in memot("export", exported, "--out", tiny_run, fails=True)
    assert "holds a model, not a run" in memot("train", "--config=synthetic", "--workdir", exported, fails=True)
    memot("export", "mmtt-plus", "--out", exported)
    assert memot_jax.load(exported).model == memot_jax.load().model
    assert [path.name for path in exported.parent.iterdir()] == ["export"]


@pytest.mark.parametrize("kind", ["pixels", "boxes"])
def test_stablehlo_tracks_in_a_process_that_never_imports_this_package(memot, tiny_run, tmp_path, kind):
    source = tiny_run if kind == "pixels" else "mmtt-plus"
    memot("export", source, "--out", tmp_path / "export", "--stablehlo", "--capacity", 8)
    model = memot_jax.load(source)
    frames, state, step = [inputs_for(model.model, t) for t in range(3)], model.initial_state(8), jax.jit(model.step)
    for frame in frames:
        state, wanted = step(model.params, state, frame)
    np.savez(tmp_path / "frames.npz", **jax.tree.map(lambda *x: np.stack(x), *frames))
    subprocess.run([sys.executable, "-c", STRANGER], cwd=tmp_path, check=True)
    got = np.load(tmp_path / "outputs.npz")
    assert got["platforms"].tolist() == ["cpu", "cuda", "tpu"]
    assert got["ids"][got["visible"]].tolist() == wanted.ids[wanted.visible].tolist() != []
    np.testing.assert_allclose(got["boxes"][got["visible"]], wanted.boxes[wanted.visible], rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("classes", [("dog", "person"), ("car", "dog", "person")])
def test_fine_tuning_on_other_classes_keeps_the_known_ones_by_name(exported, classes):
    params, sentence = import_weights(tiny.model(classes=classes), str(exported))
    assert "new scores for dog" in sentence
    for module, head in ("detector", "class_head"), ("memory_decoder", "objectness_head"):
        old, new = tiny.params()[module][head], params[module][head]
        np.testing.assert_array_equal(new["kernel"][:, -1], old["kernel"][:, 0])
        assert jax.nn.sigmoid(new["bias"][-2]) == pytest.approx(0.01)
    np.testing.assert_array_equal(params["first_dmat"], tiny.params()["first_dmat"])


def test_fine_tuning_a_model_of_other_sizes_is_refused(exported):
    with pytest.raises(InputError, match=r"long/age has shape \(3, 32\), where the model needs \(5, 32\)"):
        import_weights(tiny.model(long_term=5), str(exported))
