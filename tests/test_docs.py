"""The manual's examples, and those of release 0.1.0's manual, run on small files with a stand-in for DETR's network."""

import re
import runpy
import shlex
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from memot_jax.cli import main, parse_arguments
from tests.folders import write_detected
from tests.videos import write_video

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(
    r"(?P<not_run><!-- not run -->\n)?```(?P<language>python|sh)\n(?P<code>.*?)```(\n\n```output\n(?P<output>.*?)```)?",
    re.DOTALL,
)
COMMAND_PREFIXES = {"memot ": [], "python -m memot_jax.train ": ["train"]}


def commands(script):
    """Yields the arguments of each `memot` command in a shell script."""
    for line in script.replace("\\\n", " ").splitlines():
        for prefix, start in COMMAND_PREFIXES.items():
            if line.startswith(prefix) and "--version" not in line:
                yield start + shlex.split(line.removeprefix(prefix), comments=True)


def examples(page):
    blocks = BLOCK.finditer(page.read_text())
    return [block for block in blocks if block["language"] == "python" or any(commands(block["code"]))]


PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "tests/manual-0.1.0.md"]


@pytest.fixture
def _users_folder(tmp_path, monkeypatch, calls):
    """Makes the current folder one with the files that the examples name. Training only has its config checked."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("memot_jax.training.run.train", lambda *_: 0)
    monkeypatch.setattr("memot_jax.training.run.dry_run", lambda *_: None)
    for name in "configs", "experiments":
        (tmp_path / name).symlink_to(ROOT / name)
    for name in "videos", "frames":
        (tmp_path / name).mkdir()
    for name in "street.mp4", "door.mp4", "videos/a.mp4":
        write_video(tmp_path / name, np.arange(6) / 10)
    Image.new("RGB", (64, 48)).save(tmp_path / "frames/1.png")
    write_detected(tmp_path / "data/MOT17/train/MOT17-02-SDP", frames=6)
    sequence = write_detected(tmp_path / "my_data/yard", frames=6)
    (tmp_path / "boxes.txt").write_text((sequence / "det/det.txt").read_text())
    assert main(["track", "my_data", "--detections", "det/det.txt", "--out", "out"]) == 0


@pytest.mark.usefixtures("_users_folder")
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_the_examples_run_and_print_what_the_page_shows(page, capsys):
    names = {}
    for block in examples(page):
        capsys.readouterr()
        if block["language"] == "python":
            exec(compile(block["code"], page.name, "exec"), names)
            assert block["output"] in (None, capsys.readouterr().out)
            continue
        for words in commands(block["code"]):
            if block["not_run"] and words[0] != "train":
                parse_arguments(words)
            else:
                assert main(words) == 0, words


def test_the_generated_pages_are_up_to_date():
    for name, text in runpy.run_path(ROOT / "docs/generate.py")["pages"]().items():
        assert (ROOT / "docs" / name).read_text() == text, "run: python docs/generate.py"


@pytest.mark.parametrize("page", PAGES[:-1], ids=lambda page: page.name)
def test_the_files_that_a_page_names_exist(page):
    paths = re.findall(
        r"[`(]((?:memot_jax|data_pipelines|configs|experiments|tests|docs)/[\w./-]*)[`)#]", page.read_text()
    )
    assert [path for path in paths if not (ROOT / path).exists()] == []
