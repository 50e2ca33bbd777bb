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


def test_only_the_largest_switches_get_crops(memot, inputs, tmp_path, monkeypatch):
    monkeypatch.setattr("memot_jax.visualize.report_mistakes._CHANGES_WITH_CROPS", 1)
    track_ids = [6, 7, 7, 7, 8, 8]
    rows = [walker(identity=track_id).splitlines(keepends=True)[index] for index, track_id in enumerate(track_ids)]
    inputs.results.write_text("".join(rows))
    report = tmp_path / "out.html"
    memot("evaluate", *inputs, "--report", report)
    assert report.read_text().count('class="switch"') == 2
    assert crop_grey_levels(report) == pytest.approx([80, 100], abs=3)


def test_the_crops_can_come_from_a_video(memot, inputs, tmp_path):
    shutil.rmtree(inputs.sequence / "img1")
    video = tmp_path / "a.mp4"
    with VideoWriter(video, 10) as writer:
        for frame in range(1, 7):
            writer.write(np.full((32, 48, 3), 30 * frame, np.uint8))
    report = tmp_path / "out.html"
    memot("evaluate", *inputs, "--report", report, "--frames", video)
    assert crop_grey_levels(report) == pytest.approx([60, 120], abs=4)


@pytest.fixture
def comparison(memot, tmp_path):
    """Object 2 comes in frame 5, after object 1 has left. One result gives both id 7, and the other is perfect."""
    leaves = "".join(walker().splitlines(keepends=True)[:2])
    comes = "".join(walker(identity=2, top=18).splitlines(keepends=True)[4:])
    sequence = write_sequence(tmp_path / "door", leaves + comes)
    (tmp_path / "good.txt").write_text(leaves + comes)
    (tmp_path / NAME_WITH_MARKUP).write_text(re.sub(r"(?m)^(\d),\d,", r"\1,7,", leaves + comes))
    report = tmp_path / "out.html"
    memot("evaluate", sequence, tmp_path / NAME_WITH_MARKUP, tmp_path / "good.txt", "--report", report)
    return report


def test_a_merge_has_a_card_and_a_row_of_differences_with_crops_of_both_objects(comparison):
    assert comparison.read_text().count('class="merge"') == 1
    assert crop_grey_levels(comparison) == pytest.approx([40, 100, 40, 100], abs=3)
    assert "<img src=x" not in comparison.read_text()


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
def test_a_comparison_marks_the_best_scores_and_a_merges_dot_and_difference_lead_to_its_card(page, comparison):
    page.goto(comparison.as_uri())
    combined = page.locator(".scores tbody").last
    assert combined.locator("th").all_inner_texts() == ["Combined", NAME_WITH_MARKUP, "good.txt"]
    assert [row.locator(".best").count() for row in combined.locator("tr").all()] == [0, 4]  # HOTA, AssA, IDF1, Merges
    assert page.locator("#s0-object2 > i").all_inner_texts() == [NAME_WITH_MARKUP, "good.txt"]
    assert page.locator("#s0-r0-id7 rect").count() == 2
    for link in "#s0-object2 circle", "#s0-r0-id7 circle", ".differences a":
        page.goto(comparison.as_uri())
        page.locator(link).click()
        assert page.locator(".merge:target figcaption").all_inner_texts() == ["object 1 frame 2", "object 2 frame 5"]
    page.set_viewport_size({"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 400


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
