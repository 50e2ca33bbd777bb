"""The package as users install it, used from outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[1]


@pytest.mark.install
@pytest.mark.parametrize("form", ["wheel", "git"])
def test_an_installed_copy_trains_tracks_and_evaluates(form, tmp_path):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(*words):
        return subprocess.run(
            words, cwd=tmp_path, env=environment, check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    package = f"git+{CHECKOUT.as_uri()}"  # the last commit
    if form == "wheel":
        run(sys.executable, "-m", "build", "--outdir", "dist", CHECKOUT)
        (package,) = (tmp_path / "dist").glob("*.whl")
    run(sys.executable, "-m", "venv", "venv")
    python, memot = tmp_path / "venv/bin/python", tmp_path / "venv/bin/memot"
    run(python, "-m", "pip", "install", "--quiet", "--no-compile", package)
    assert not list(tmp_path.glob("venv/lib/*/site-packages/configs"))

    run(python, "-m", "data_pipelines.synthetic", "scenes", "--scenes", "1")
    # From folders, so that TFDS's own needs are tried too.
    folders = "--config.data.kind=motchallenge", "--config.data.root=scenes", "--config.data.cache=cache"
    run(python, "-m", "memot_jax.train", "--config=synthetic", "--config.train.steps=500", *folders)
    run(memot, "track", "scenes", "--model", "runs/synthetic", "--out", "out", "--video")
    assert (tmp_path / "out" / "synthetic-test-01.mp4").stat().st_size > 10_000
    assert json.loads(run(memot, "evaluate", "scenes", "out", "--json"))["combined"]["DetA"] > 25

    (tmp_path / "boxes.txt").write_text("1,-1,10,10,40,100,0.9\n2,-1,12,10,40,100,0.9\n")
    run(memot, "track", "boxes.txt", "--out", "out")
    assert [row[:4] for row in (tmp_path / "out" / "boxes.txt").read_text().split()] == ["1,1,", "2,1,"]
    run(memot, "evaluate", "out/boxes.txt", "out/boxes.txt", "--report", "report.html")
    assert "font:" in (tmp_path / "report.html").read_text()
    for name, most in ("mmtt-plus", 3_000_000), ("memot-detr", 15_000_000):
        (shipped,) = tmp_path.glob(f"venv/lib/*/site-packages/memot_jax/weights/shipped/{name}")
        assert (shipped / "README.md").is_file()
        assert sum(file.stat().st_size for file in shipped.iterdir()) <= most


@pytest.mark.install
def test_the_colab_notebook_runs_from_an_environment_that_has_only_jupyter(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    tools, notebook = tmp_path / "venv/bin", shutil.copy(CHECKOUT / "experiments/colab.ipynb", tmp_path)
    subprocess.run([tools / "pip", "install", "--quiet", "nbclient", "ipykernel"], check=True)
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment |= {"PATH": f"{tools}:{os.environ['PATH']}", "MEMOT_SOURCE": str(CHECKOUT), "MEMOT_STEPS": "20"}
    subprocess.run([tools / "jupyter-execute", "--inplace", notebook], cwd=tmp_path, env=environment, check=True)

    outputs = json.dumps([cell.get("outputs") for cell in json.loads(Path(notebook).read_text())["cells"]])
    for expected in "device(s): cpu", "Resuming at step 10", "HOTA", "data:video/mp4;base64", "Exported to":
        assert expected in outputs
    assert (tmp_path / "runs/synthetic-export/params").is_dir()
