"""Tests of downloading checkpoints, from a mock of the Hugging Face hub on the loopback interface."""

import hashlib
import http.server
import json
import os
import subprocess
import sys
import threading

import numpy as np
import pytest
import safetensors.numpy

from memot_jax.core.defaults import DEFAULT_DETECTOR
from memot_jax.core.errors import InputError, UnavailableError
from memot_jax.weights.hub import REVISIONS, open_checkpoint

FILES = {
    "config.json": json.dumps({"model_type": "mock"}).encode(),
    "model.safetensors": safetensors.numpy.save({"weight": np.arange(1000, dtype=np.float32)}),
}
MAIN_COMMIT = "a" * 40
CUT_REPOSITORY = "mock/cut"  # The mock hangs up halfway through this repository's files.

# The hub's client reads its address when it is imported, so each download runs in a process of its own.
DOWNLOAD_SCRIPT = """
import sys, time
from memot_jax.core.errors import UnavailableError
from memot_jax.weights.hub import open_checkpoint
time.sleep = lambda seconds: None  # The client waits between its retries.
try:
    print(open_checkpoint(sys.argv[1]).config["model_type"])
except UnavailableError as error:
    print("UnavailableError:", error)
"""


class MockHubHandler(http.server.BaseHTTPRequestHandler):
    """Serves `FILES` at /<repository>/resolve/<revision>/<file>, and records each revision that is asked for."""

    def do_HEAD(self):
        self.send_headers()

    def do_GET(self):
        content = self.send_headers()
        is_cut = self.path.startswith(f"/{CUT_REPOSITORY}/")
        self.wfile.write(content[: len(content) // 2] if is_cut else content)

    def send_headers(self):
        """Sends the headers for the requested file, and returns its content."""
        revision, _, file_name = self.path.partition("/resolve/")[2].partition("/")
        if file_name not in FILES:
            self.send_error(404)
            return b""
        self.server.revisions.add(revision)
        content = FILES[file_name]
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.send_header("X-Repo-Commit", MAIN_COMMIT if revision == "main" else revision)
        self.end_headers()
        return content


@pytest.fixture
def hub():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), MockHubHandler) as server:
        server.revisions = set()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def download(repository, hub, cache):
    """Opens a checkpoint from the mock, and returns the model type or the `UnavailableError` that was printed."""
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.upper().startswith(("HF_", "HUGGING")) and not name.upper().endswith("_PROXY")
    }
    environment["HF_ENDPOINT"] = f"http://127.0.0.1:{hub.server_port}"
    environment["HF_HOME"] = str(cache)
    command = [sys.executable, "-c", DOWNLOAD_SCRIPT, repository]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


@pytest.mark.parametrize("repository", [DEFAULT_DETECTOR, "microsoft/resnet-50"])
def test_a_default_model_is_downloaded_at_its_pinned_commit(hub, tmp_path, repository):
    assert download(repository, hub, tmp_path) == "mock"
    assert hub.revisions == {REVISIONS[repository]}


def test_any_other_model_is_downloaded_from_the_main_branch(hub, tmp_path):
    assert download("mock/other", hub, tmp_path) == "mock"
    assert "main" in hub.revisions


def test_a_download_that_is_cut_off_is_reported_as_unavailable(hub, tmp_path):
    output = download(CUT_REPOSITORY, hub, tmp_path)
    assert output.startswith(f"UnavailableError: {CUT_REPOSITORY}")
    assert "RemoteProtocolError" in output


def test_a_folder_without_the_weights_is_unavailable_and_one_with_cut_weights_is_damaged(tmp_path):
    (tmp_path / "config.json").write_bytes(FILES["config.json"])
    with pytest.raises(UnavailableError, match="the folder must hold"):
        open_checkpoint(str(tmp_path))
    (tmp_path / "model.safetensors").write_bytes(FILES["model.safetensors"][:-1])
    with pytest.raises(InputError, match="the checkpoint is damaged"):
        open_checkpoint(str(tmp_path))
