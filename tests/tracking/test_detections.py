"""`memot track` on a user's own boxes."""

import numpy as np
import pytest

import memot_jax
from data_pipelines.detections import DetectionFile
from data_pipelines.tables import read_table
from data_pipelines.video import VideoWriter
from tests.folders import write_detected, write_sequence


def rows(frames, kind=-1):
    return "".join(f"{n},-1,{100 + n},{y},40,100,0.9,{kind},-1,-1\n" for n in frames for y in (50, 300))


def test_sequences_need_no_frames_and_score_as_they_should(memot, tmp_path):
    for name in "a", "b":
        write_detected(tmp_path / "data" / name)
    assert "--detections det/det.txt" in memot("track", tmp_path / "data", "--out", tmp_path / "out", fails=True)
    memot("track", tmp_path / "data", "--detections", "det/det.txt", "--out", tmp_path / "out")
    scores = memot("evaluate", tmp_path / "data", tmp_path / "out", "--json")["combined"]
    assert (scores["IDF1"], scores["IDSW"]) == (100, 0)


def test_a_file_alone_a_sequence_and_a_video_give_the_same_tracks(memot, tmp_path):
    sequence = write_detected(tmp_path / "yard", frames=10, images=True)
    file, video = sequence / "det" / "det.txt", tmp_path / "yard.mp4"
    (tmp_path / "yard.csv").write_text(file.read_text())
    with VideoWriter(video, 25) as writer:
        for _ in range(10):
            writer.write(np.zeros((32, 48, 3), np.uint8))
    ways = (
        [file],
        [tmp_path / "yard.csv", "--fps", 25],
        [sequence, "--detections", file],
        [video, "--detections", file, "--video"],
    )
    for index, words in enumerate(ways):
        memot("track", *words, "--out", tmp_path / str(index))
    assert len({(tmp_path / str(index) / "yard.txt").read_text() for index in range(4)}) == 1
    tracked = [(frame.image.shape, len(tracks)) for frame, tracks in memot_jax.track_video(video, detections=file)]
    assert tracked == [((32, 48, 3), 2)] * 10


def test_a_file_that_starts_late_and_skips_frames_is_tracked_on_just_those(memot, tmp_path):
    (tmp_path / "a.txt").write_text(rows(range(301, 400, 5)))
    memot("track", tmp_path / "a.txt", "--out", tmp_path / "out")
    table = read_table(tmp_path / "out" / "a.txt")
    assert (table.frames.tolist(), set(table.ids)) == (np.repeat(range(301, 400, 5), 2).tolist(), {1, 2})


def test_days_without_a_row_take_no_time_and_placeholder_scores_count_as_none(tmp_path):
    (tmp_path / "a.txt").write_text(rows([1, 2, 3, 9_000_001, 9_000_002, 9_000_003]).replace(",0.9,", ",-1,"))
    found = {frame.number: tracks.ids.tolist() for frame, tracks in memot_jax.track_video(tmp_path / "a.txt", fps=5)}
    assert (found[3], found[300], found[9_000_003], len(found)) == ([1, 2], [], [3, 4], 306)


def test_classes_are_the_files_own_numbers(memot, tmp_path):
    (tmp_path / "a.txt").write_text(rows(range(1, 5), kind=0) + rows(range(1, 5), kind=3).replace(",40,", ",200,"))
    command = "track", tmp_path / "a.txt", "--out", tmp_path / "out", "--classes"
    assert "class numbers, 0, 3" in memot(*command, "car", fails=True)
    memot(*command, "3")
    assert read_table(tmp_path / "out" / "a.txt").classes.tolist() == [3] * 8


def test_a_header_needs_no_id_and_features_follow_their_rows(tmp_path):
    (tmp_path / "a.csv").write_text("frame,x1,y1,x2,y2,confidence\n2,5,5,9,9,0.2\n1,0,0,4,8,0.7\n")
    np.save(tmp_path / "a.npy", [[2.0], [1.0]])
    boxes, scores, _, features = DetectionFile.read(tmp_path / "a.csv").at(1)
    assert (boxes.tolist(), scores.tolist(), features.tolist()) == ([[0, 0, 4, 8]], [0.7], [[1]])


def test_columns_that_a_header_does_not_know_may_hold_anything(tmp_path):
    header = "x_min,y_min,x_max,y_max,class_id,confidence,tracker_id,class_name,frame_number,note\n"
    (tmp_path / "a.csv").write_text(header + "5,6,9,10,2,0.5,,car,1,\n5,6,9,10,0,0.5,,person,2,checked\n")
    boxes, _, classes, _ = DetectionFile.read(tmp_path / "a.csv").at(1)
    assert (boxes.tolist(), classes.tolist()) == ([[5, 6, 9, 10]], [2])


def test_an_empty_file_gives_an_empty_result(memot, tmp_path):
    (tmp_path / "a.txt").touch()
    assert "no tracks" in memot("track", tmp_path / "a.txt", "--out", tmp_path / "out")
    assert not (tmp_path / "out" / "a.txt").read_text()


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (rows([1]) + "2,-1,5,5,nan,5,0.9,-1,-1,-1\n", [], "a.txt, row 3: a value is NaN"),
        ("1,10,20,50,120,0.9\n", [], "add a header such as frame,x1,y1,x2,y2,score"),
        (rows([1, 2_000_000_000]), [], "past the limit"),
        (rows([1] * 2100), [], "frame 1 has 4,200 boxes"),
        (rows([1]), ["--video"], "no frames of a to draw on"),
        (rows([1]), ["--model", "mmtt-pluss"], "the shipped models are mmtt-plus"),
    ],
    ids=range(6),
)
def test_what_cannot_be_tracked_gets_one_line_and_no_output(memot, tmp_path, text, options, cause):
    (tmp_path / "a.txt").write_text(text)
    assert cause in memot("track", tmp_path / "a.txt", "--out", tmp_path / "out", *options, fails=True)
    assert not (tmp_path / "out").exists()


def test_a_result_never_replaces_the_detections_nor_goes_past_the_frames(memot, tiny_run, tmp_path):
    sequence, file = write_sequence(tmp_path / "a", frames=3), tmp_path / "a.txt"
    file.write_text(rows([1, 2, 3]))
    assert "is the input" in memot("track", file, "--out", tmp_path, fails=True)
    command = "track", sequence, "--detections", file, "--out"
    assert "is the input" in memot(*command, tmp_path, fails=True)
    assert "tracks pictures" in memot(*command, tmp_path / "out", "--model", tiny_run, fails=True)
    assert file.read_text() == rows([1, 2, 3])
    file.write_text(rows([1, 4]))
    assert "row 3: frame 4 is past" in memot(*command, tmp_path / "out", fails=True)
