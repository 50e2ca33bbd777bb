"""The package as users install it, with no pinned versions, used from outside the checkout."""

import itertools
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image, ImageSequence

from memot_jax.io.tables import read_table
from memot_jax.io.video_writer import VideoWriter

pytestmark = pytest.mark.install

CHECKOUT = Path(__file__).parents[1]
ENVIRONMENT = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "XLA_FLAGS")}


def find_python(version):
    return subprocess.check_output([CHECKOUT / ".ci/find-python", version], text=True).strip()


def install(folder, version, package):
    """Installs a package in a new environment, and returns a function that runs that environment's programs."""

    def run(program, *words, check=True):
        command = [folder / "venv/bin" / program, *words]
        done = subprocess.run(command, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True)
        assert not (check and done.returncode), done.stderr
        return done

    subprocess.run([find_python(version), "-m", "venv", folder / "venv"], check=True)
    run("pip", "install", "--quiet", "--no-compile", package)
    return run


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, CHECKOUT], check=True)
    (path,) = folder.glob("*.whl")
    return path


def write_street(path):
    """Writes H.264 with objects in it: the start of a camera's file, or without real data the README's animation."""
    if "MEMOT_DATA" not in os.environ:
        with Image.open(CHECKOUT / "docs/cars.gif") as animation, VideoWriter(path, 10) as writer:
            for frame in itertools.islice(ImageSequence.Iterator(animation), 10, 30):
                writer.write(np.asarray(frame.convert("RGB")))
        return
    with av.open(Path(os.environ["MEMOT_DATA"], "clips/car-detection.mp4")) as clip, av.open(path, "w") as excerpt:
        stream = excerpt.add_stream_from_template(clip.streams.video[0])
        for packet in itertools.islice(clip.demux(video=0), 80):
            packet.stream = stream
            excerpt.mux(packet)


@pytest.mark.parametrize("form", ["wheel", "git"])
def test_the_readmes_first_command_runs_on_the_newest_python(form, wheel, tmp_path):
    run = install(tmp_path, "3.15", wheel if form == "wheel" else f"git+{CHECKOUT.as_uri()}")  # git: the last commit
    write_street(tmp_path / "street.mp4")
    command = re.search(r"^memot .*", (CHECKOUT / "README.md").read_text(), re.MULTILINE)[0]
    assert "Warning" not in run(*shlex.split(command, comments=True)).stderr
    assert np.bincount(read_table(tmp_path / "out/street.txt").ids).max() >= 10
    with av.open(tmp_path / "street.mp4") as source, av.open(tmp_path / "out/street.mp4") as drawn:
        assert len(list(drawn.decode(video=0))) == len(list(source.decode(video=0)))

    run("memot", "evaluate", "out/street.txt", "out/street.txt", "--report", "report.html")
    assert "font:" in (tmp_path / "report.html").read_text()
    run("memot", "export", "mmtt-plus", "--out", "exported")
    refusal = run("memot", "train", "--config=synthetic", check=False)
    assert (refusal.returncode, len(refusal.stderr.splitlines())) == (1, 1)
    assert "[train]" in refusal.stderr
    assert "3.14" in refusal.stderr

    (site_packages,) = tmp_path.glob("venv/lib/*/site-packages")
    assert not (site_packages / "configs").exists()
    for name, max_bytes in ("mmtt-plus", 3_000_000), ("mmtt-open", 3_000_000), ("memot-detr", 15_000_000):
        shipped = site_packages / "memot_jax/weights/shipped" / name
        assert (shipped / "README.md").is_file()
        assert sum(file.stat().st_size for file in shipped.iterdir()) <= max_bytes


def test_the_train_extra_trains_a_model_that_tracks(wheel, tmp_path):
    run = install(tmp_path, "3.14", f"{wheel}[train]")
    run("python", "-m", "data_pipelines.synthetic", "scenes", "--scenes", "1")
    # From folders, so that TFDS's own needs are tried too.
    folders = "--config.data.kind=motchallenge", "--config.data.root=scenes", "--config.data.cache=cache"
    run("python", "-m", "memot_jax.train", "--config=synthetic", "--config.train.steps=500", *folders)
    run("memot", "track", "scenes", "--model", "runs/synthetic", "--out", "out")
    assert json.loads(run("memot", "evaluate", "scenes", "out", "--json").stdout)["combined"]["DetA"] > 25


@pytest.mark.parametrize("platform", ["x86_64-manylinux_2_34", "aarch64-apple-darwin", "x86_64-pc-windows-msvc"])
@pytest.mark.parametrize(("version", "extra"), [("3.15", []), ("3.14", ["--extra", "train"])])
def test_every_dependency_has_a_wheel_for_each_platform(platform, version, extra):
    command = [sys.executable, "-m", "uv", "pip", "compile", "--quiet", CHECKOUT / "pyproject.toml", *extra]
    command += ["--python-platform", platform, "--python-version", version]
    command += ["--only-binary", ":all:", "--no-binary", "promise"]  # which TFDS needs, and is pure Python
    resolved = subprocess.check_output(command, env=ENVIRONMENT | {"MACOSX_DEPLOYMENT_TARGET": "14.0"}, text=True)
    assert ("grain==" in resolved) == bool(extra)


def test_the_colab_notebook_runs_from_an_older_python_that_has_only_jupyter(tmp_path):
    subprocess.run([find_python("3.12"), "-m", "venv", tmp_path / "venv"], check=True)
    tools, notebook = tmp_path / "venv/bin", shutil.copy(CHECKOUT / "experiments/colab.ipynb", tmp_path)
    subprocess.run([tools / "pip", "install", "--quiet", "nbclient", "ipykernel"], check=True)
    path = os.pathsep.join([str(tools), str(Path(find_python("3.14")).parent), os.environ["PATH"]])
    environment = ENVIRONMENT | {"PATH": path, "MEMOT_SOURCE": str(CHECKOUT), "MEMOT_STEPS": "20"}
    subprocess.run([tools / "jupyter-execute", "--inplace", notebook], cwd=tmp_path, env=environment, check=True)

    outputs = json.dumps([cell.get("outputs") for cell in json.loads(Path(notebook).read_text())["cells"]])
    for expected in "device(s): cpu", "Resuming at step 10", "HOTA", "data:video/mp4;base64", "Exported to":
        assert expected in outputs
    assert (tmp_path / "runs/synthetic-export/params").is_dir()
