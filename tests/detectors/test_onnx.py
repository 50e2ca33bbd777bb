"""What all ONNX detectors share: loading, refusals, devices and threads."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from memot_jax.core.errors import InputError
from memot_jax.detectors.onnx import OnnxDetector
from tests.detectors.onnx_files import Reading, write_onnx

INPUTS = {"images": [1, 3, 64, 64]}


@pytest.fixture
def model(tmp_path):
    """An end-to-end YOLO that finds one bee, whose score is the red in the middle of the canvas."""
    outputs = {"output0": np.array([[16.0, 24, 32, 32, 0, 1]])}
    red_as_score = Reading("output0", (0, 4), "images", (0, 32, 32))
    metadata = {"task": "detect", "names": {0: "ant", 1: "bee"}}
    return write_onnx(tmp_path / "model.onnx", INPUTS, outputs, [red_as_score], metadata)


def refusal(path, device=None):
    with pytest.raises(InputError) as raised:
        OnnxDetector(path, device)
    [line] = str(raised.value).splitlines()
    return line


def test_threads_that_share_it_get_the_results_of_their_own_images(model):
    detector = OnnxDetector(str(model), device="cpu")
    values = np.arange(100, 250)
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda value: detector(np.full((value, 300, 3), value, np.uint8)), values))
    np.testing.assert_allclose([found.scores[0] for found in results], values / 255, atol=1e-6)


def test_an_unknown_layout_is_refused_with_its_shapes(tmp_path):
    path = write_onnx(tmp_path / "resnet.onnx", {"data": ["batch", 3, 224, 224]}, {"classes": np.zeros(1000)})
    assert refusal(path) == (
        f"{path}: not a detector of a known layout; "
        "it takes data float[batch, 3, 224, 224] and returns classes float[1, 1000]"
    )


@pytest.mark.parametrize(
    ("inputs", "dtype"),
    [
        ({"images": [1, 64, 64, 3]}, np.float32),
        (INPUTS, np.uint8),
        (INPUTS | {"input_ids": [1, 16]}, np.float32),
        (INPUTS | {"orig_target_sizes": [1, 2]}, np.float32),
    ],
)
def test_a_known_output_with_unknown_inputs_is_refused(tmp_path, inputs, dtype):
    path = write_onnx(tmp_path / "model.onnx", inputs, {"output0": np.zeros((300, 6))}, dtype=dtype)
    assert "not a detector of a known layout" in refusal(path)


def test_a_missing_or_damaged_file_gets_one_line_and_nothing_is_logged(model, capfd):
    assert refusal(model.with_name("other.onnx")).endswith("other.onnx: no such file")
    for damaged in model.read_bytes()[:200], b"<html>Not found</html>", b"":
        model.write_bytes(damaged)
        assert refusal(model).startswith(f"{model}: ONNX Runtime cannot load it")
    assert capfd.readouterr() == ("", "")


def test_a_graph_that_fails_to_run_gets_one_line_and_nothing_is_logged(tmp_path, capfd):
    outside_the_image = Reading("output0", (0, 4), "images", (0, 700, 0))
    inputs = {"images": [1, 3, "height", "width"]}
    path = write_onnx(tmp_path / "model.onnx", inputs, {"output0": np.zeros((1, 6))}, [outside_the_image])
    assert "it fails on an image of 640 x 640" in refusal(path)
    assert capfd.readouterr() == ("", "")


def test_damaged_settings_are_refused_by_name(tmp_path):
    outputs = {"output0": np.zeros((300, 6))}
    path = write_onnx(tmp_path / "model.onnx", INPUTS, outputs, metadata={"names": "{0: 'ant'"})
    assert refusal(path).startswith(f"{path}: its metadata cannot be used")
    (tmp_path / "config.json").write_text('{"id2label": ')
    assert refusal(write_onnx(path, INPUTS, outputs)).startswith(f"{tmp_path / 'config.json'} cannot be used")


def test_a_device_that_onnx_runtime_lacks_is_refused(model, monkeypatch):
    monkeypatch.setattr("onnxruntime.get_available_providers", lambda: ["CPUExecutionProvider"])
    assert "onnxruntime-gpu" in refusal(model, "gpu")
    assert "cpu or gpu, not 'tpu'" in refusal(model, "tpu")


def test_without_onnx_runtime_the_error_names_the_extra(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert refusal(model).endswith('pip install ".[onnx]"')


def test_importing_the_package_does_not_import_onnx_runtime():
    code = "import sys, memot_jax.detectors.onnx; assert 'onnxruntime' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
