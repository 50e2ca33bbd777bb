"""`memot evaluate --report`."""

import base64
import io
import re
import shutil

import numpy as np
import pytest
from PIL import Image

from memot_jax.evaluation import evaluate
from memot_jax.evaluation.timelines import MISSED, follow
from memot_jax.io.tables import Table
from memot_jax.io.video_writer import VideoWriter
from tests.folders import walker, write_sequence

NAME = "<img src=x onerror=alert(1)>&amp;é"


@pytest.fixture
def files(tmp_path):
    """Object 1 has id 7 in frames 1 and 2, is missed in 3, and then has id 8. Object 2 is never found."""
    sequence = write_sequence(tmp_path / NAME, walker() + walker(identity=2, top=18))
    rows = walker(identity=7).splitlines(True)[:2] + walker(identity=8).splitlines(True)[3:]
    (tmp_path / "mine.txt").write_text("".join(rows))
    return sequence, tmp_path / "mine.txt"


def grey_levels(page):
    crops = (base64.b64decode(text) for text in re.findall(r"base64,([^\"]+)", page.read_text()))
    return [crop.getpixel((crop.width // 2, crop.height // 2))[0] for crop in map(Image.open, map(io.BytesIO, crops))]


def test_the_crops_are_of_the_frames_before_and_after_from_images_or_a_video(memot, files, tmp_path):
    page = tmp_path / "new" / "out.html"
    assert memot("evaluate", *files, "--report", page, "--json")["combined"]["IDSW"] == 1
    assert grey_levels(page) == pytest.approx([40, 80], abs=3)
    shutil.rmtree(files[0] / "img1")
    memot("evaluate", *files, "--report", page)
    assert (grey_levels(page), page.read_text().count('class="switch"')) == ([], 1)
    with VideoWriter(tmp_path / "a.mp4", 10) as writer:
        for number in range(1, 7):
            writer.write(np.full((32, 48, 3), 30 * number, np.uint8))
    memot("evaluate", *files, "--report", page, "--frames", tmp_path / "a.mp4")
    assert grey_levels(page) == pytest.approx([60, 120], abs=4)


def test_the_report_never_replaces_an_input(memot, files):
    before = files[1].read_text()
    assert "is the input" in memot("evaluate", *files, "--report", files[1], fails=True)
    assert files[1].read_text() == before


@pytest.mark.parametrize("seed", range(10))
def test_timelines_add_up_to_the_scores(seed):
    rng = np.random.default_rng(seed)

    def table(ids):
        frames, places = np.indices(ids.shape).reshape(2, -1)
        boxes, ones = 20.0 * places[:, None] + [0, 0, 10, 10], np.ones(ids.size)
        return Table(frames + 1, ids.ravel(), boxes, ones, -ones.astype(int), ones)[rng.random(ids.size) < 0.8]

    truth = np.tile(np.arange(4), (30, 1))
    report = evaluate([("a", table(truth), table(truth + 4 * np.cumsum(rng.random((30, 4)) < 0.1, axis=0)))])
    lines, switches = follow(report.parts[0].overlaps)
    missed = sum(s.last - s.first + 1 for line in lines.values() for s in line if s.given == MISSED)
    assert (len(switches), missed) == (report.combined["IDSW"], report.combined["CLR_FN"])


@pytest.fixture
def tab():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser.new_page(viewport={"width": 1000, "height": 400})
        browser.close()


@pytest.mark.browser
def test_in_a_browser_the_page_is_offline_shows_names_as_text_and_leads_from_a_tick_to_its_switch(
    memot, files, tab, tmp_path
):
    memot("evaluate", *files, "--report", tmp_path / "out.html")
    asked, said = [], []
    tab.on("request", lambda request: asked.append(request.url)), tab.on("console", said.append)
    tab.goto((tmp_path / "out.html").as_uri())
    assert ([url.partition(":")[0] for url in asked if not url.startswith("data:")], said) == (["file"], [])
    assert tab.locator("tbody th").first.inner_text() == NAME
    assert tab.locator("dt").all_inner_texts() == tab.locator("thead th").all_inner_texts()[1:]

    line = tab.locator("#s0-object1 > svg")
    whole, bars = line.bounding_box(), [bar.bounding_box() for bar in line.locator("rect").all()]
    assert [6 * bar["width"] / whole["width"] for bar in bars] == pytest.approx([2, 1, 3], abs=0.01)
    assert len(set(line.locator("rect").evaluate_all("all => all.map(x => getComputedStyle(x).fill)"))) == 3
    line.scroll_into_view_if_needed()
    tick = line.locator("a line").bounding_box()
    tab.mouse.click(tick["x"] + tick["width"] / 2, tick["y"] + tick["height"] / 2)
    assert tab.locator(".switch:target figcaption").all_inner_texts() == ["id 7 frame 2", "id 8 frame 4"]
    assert tab.locator("img").evaluate_all("all => all.map(x => x.naturalHeight)") == [144, 144]


@pytest.mark.browser
def test_a_browser_plays_the_drawn_video(memot, files, tab, tmp_path):
    memot("draw", *files, "--out", tmp_path / "out")
    tab.goto((tmp_path / "out" / f"{NAME}.mp4").as_uri())
    play = """async v => {
        v.muted = true; v.currentTime = 0; await v.play(); await new Promise(done => v.onended = done);
        return [v.videoWidth, v.duration];
    }"""
    assert tab.locator("video").evaluate(play) == pytest.approx([48, 6 / 25], abs=0.01)
