import dataclasses

import pytest

import memot_jax
from memot_jax.tuning.search import coordinate_descent
from tests.folders import walker, write_detected


def write_faint(folder):
    """Its detector's scores are all below the shipped model's least."""
    file = write_detected(folder) / "det" / "det.txt"
    file.write_text(file.read_text().replace(",0.9,", ",0.15,"))
    return folder


def test_the_search_climbs_one_threshold_at_a_time_and_keeps_to_its_trials():
    asked = []

    def score(t):
        asked.append(t)
        return {"HOTA": -((t["a"] - t["b"]) ** 2) - 3 * (t["b"] - 3) ** 2}

    grids = {"a": range(5), "b": range(5)}
    assert coordinate_descent(score, {"a": 0, "b": 0}, grids, 99)[0] == {"a": 3, "b": 3}
    asked.clear()
    coordinate_descent(score, {"a": 0, "b": 0}, grids, 5)
    assert len(asked) == 6


def test_tuning_mends_a_faint_detector_and_reports_what_track_and_evaluate_then_give(memot, tmp_path):
    for name in "abc":
        write_faint(tmp_path / "data" / name)
    held_out, common = tmp_path / "data" / "c", ["--detections", "det/det.txt", "--out"]
    assert "no score reached the birth threshold, 0.2: the best was 0.15" in memot("track", held_out, *common, tmp_path)
    said = memot("tune", tmp_path / "data", "--trials", 12, *common, tmp_path / "model")
    assert "Held out: c (frames 1 to 30)" in said
    memot("track", held_out, "--model", tmp_path / "model", *common, tmp_path)
    hota = memot("evaluate", held_out, tmp_path, "--json")["combined"]["HOTA"]
    assert hota > 60
    assert float(said.partition("held out, after")[2].split()[0]) == pytest.approx(hota, abs=0.1)


def test_thresholds_that_lose_on_the_held_out_frames_are_not_kept(memot, tmp_path):
    sequence = write_faint(tmp_path / "a")
    file = sequence / "det" / "det.txt"
    rows = [row for row in file.read_text().splitlines(True) if int(row.split(",")[0]) <= 20]
    # From frame 21 on, what is faint is false, and the one real object is plain.
    late = [f"{n},-1,{2 * n},{top},8,12,{s},-1,-1,-1\n" for n in range(21, 31) for top, s in ((4, 0.9), (60, 0.15))]
    file.write_text("".join(rows + late))
    (sequence / "gt" / "gt.txt").write_text(walker(30) + walker(20, identity=2, top=18))
    said = memot("tune", sequence, "--detections", "det/det.txt", "--trials", 12, "--out", tmp_path / "model")
    assert "Held out: a (frames 21 to 30)" in said
    assert "worse on the held-out part" in said
    assert dataclasses.asdict(memot_jax.load(tmp_path / "model").model) == dataclasses.asdict(memot_jax.load().model)


def test_the_data_set_is_never_taken_as_the_output(memot, tmp_path):
    sequence = write_detected(tmp_path / "a")
    assert "something other than an export" in memot("tune", sequence, "--out", sequence, fails=True)
