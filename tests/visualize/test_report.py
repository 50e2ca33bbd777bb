"""Tests of `memot evaluate --report`."""

import base64
import io
import re
import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from PIL import Image

from memot_jax.io.video_writer import VideoWriter
from tests.folders import walker, write_sequence

NAME_WITH_MARKUP = "<img src=x onerror=alert(1)>&amp;é"


class Inputs(NamedTuple):
    sequence: Path
    results: Path


@pytest.fixture
def inputs(tmp_path):
    """Object 1 has id 7 in frames 1 and 2, is missed in frame 3, and then has id 8. Object 2 is never tracked."""
    sequence = write_sequence(tmp_path / NAME_WITH_MARKUP, walker() + walker(identity=2, top=18))
    before = walker(identity=7).splitlines(keepends=True)[:2]
    after = walker(identity=8).splitlines(keepends=True)[3:]
    results = tmp_path / "mine.txt"
    results.write_text("".join(before + after))
    return Inputs(sequence, results)


def crop_grey_levels(report):
    """Returns the grey level at the centre of each crop, which tells the frame that it came from."""
    levels = []
    for encoded in re.findall(r'base64,([^"]+)', report.read_text()):
        crop = Image.open(io.BytesIO(base64.b64decode(encoded))).convert("L")
        levels.append(crop.getpixel((crop.width // 2, crop.height // 2)))
    return levels


def test_the_crops_come_from_the_images_before_and_after_the_switch(memot, inputs, tmp_path):
    report = tmp_path / "new" / "out.html"
    assert memot("evaluate", *inputs, "--report", report, "--json")["combined"]["IDSW"] == 1
    assert crop_grey_levels(report) == pytest.approx([40, 80], abs=3)


def test_without_images_a_switch_is_listed_with_no_crops(memot, inputs, tmp_path):
    shutil.rmtree(inputs.sequence / "img1")
    report = tmp_path / "out.html"
    memot("evaluate", *inputs, "--report", report)
    assert crop_grey_levels(report) == []
    assert report.read_text().count('class="switch"') == 1


def test_the_crops_can_come_from_a_video(memot, inputs, tmp_path):
    shutil.rmtree(inputs.sequence / "img1")
    video = tmp_path / "a.mp4"
    with VideoWriter(video, 10) as writer:
        for frame in range(1, 7):
            writer.write(np.full((32, 48, 3), 30 * frame, np.uint8))
    report = tmp_path / "out.html"
    memot("evaluate", *inputs, "--report", report, "--frames", video)
    assert crop_grey_levels(report) == pytest.approx([60, 120], abs=4)


def test_the_report_never_replaces_an_input(memot, inputs):
    before = inputs.results.read_text()
    assert "is the input" in memot("evaluate", *inputs, "--report", inputs.results, fails=True)
    assert inputs.results.read_text() == before


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser.new_page(viewport={"width": 1000, "height": 400})
        browser.close()


@pytest.fixture
def report_url(memot, inputs, tmp_path):
    memot("evaluate", *inputs, "--report", tmp_path / "out.html")
    return (tmp_path / "out.html").as_uri()


@pytest.mark.browser
def test_the_page_loads_nothing_else_and_shows_markup_in_a_name_as_text(page, report_url):
    urls = []
    console_messages = []
    page.on("request", lambda request: urls.append(request.url))
    page.on("console", lambda message: console_messages.append(message.text))
    page.goto(report_url)
    assert [url for url in urls if not url.startswith("data:")] == [report_url]
    assert console_messages == []
    assert page.locator("tbody th").first.inner_text() == NAME_WITH_MARKUP
    assert page.locator("dt").all_inner_texts() == page.locator("thead th").all_inner_texts()[1:]


@pytest.mark.browser
def test_a_timeline_has_a_bar_for_each_segment_and_its_tick_leads_to_the_switch(page, report_url):
    page.goto(report_url)
    timeline = page.locator("#s0-object1 > svg")
    bars = timeline.locator("rect")
    frame_width = timeline.bounding_box()["width"] / 6
    assert [bar.bounding_box()["width"] / frame_width for bar in bars.all()] == pytest.approx([2, 1, 3], abs=0.01)
    fills = bars.evaluate_all("bars => bars.map(bar => getComputedStyle(bar).fill)")
    assert len(set(fills)) == 3

    timeline.scroll_into_view_if_needed()
    tick = timeline.locator("a line").bounding_box()
    page.mouse.click(tick["x"] + tick["width"] / 2, tick["y"] + tick["height"] / 2)
    assert page.locator(".switch:target figcaption").all_inner_texts() == ["id 7 frame 2", "id 8 frame 4"]
    assert page.locator("img").evaluate_all("images => images.map(image => image.naturalHeight)") == [144, 144]


@pytest.mark.browser
def test_a_browser_plays_the_drawn_video(memot, inputs, page, tmp_path):
    memot("draw", *inputs, "--out", tmp_path / "out")
    page.goto((tmp_path / "out" / f"{NAME_WITH_MARKUP}.mp4").as_uri())
    play_to_the_end = """async video => {
        video.muted = true;
        video.currentTime = 0;
        await video.play();
        await new Promise(resolve => video.onended = resolve);
        return [video.videoWidth, video.duration];
    }"""
    assert page.locator("video").evaluate(play_to_the_end) == pytest.approx([48, 6 / 25], abs=0.01)
