"""`memot track` on a user's own boxes."""

import signal

import numpy as np
import pytest

import memot_jax
from memot_jax.cli import main
from memot_jax.io.detection_files import DetectionFile
from memot_jax.io.discovery import find_source
from memot_jax.io.result_paths import BOX_FILES, ResultFiles
from memot_jax.io.tables import read_table
from memot_jax.io.video_writer import VideoWriter
from tests.folders import walker, write_detected, write_sequence
from tests.videos import serving, write_video


def rows(frames, class_id=-1):
    return "".join(f"{n},-1,{100 + n},{y},40,100,0.9,{class_id},-1,-1\n" for n in frames for y in (50, 300))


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
        memot("track", *words, "--no-appearance", "--out", tmp_path / str(index))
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
    (tmp_path / "a.txt").write_text(
        rows(range(1, 5), class_id=0) + rows(range(1, 5), class_id=3).replace(",40,", ",200,")
    )
    command = "track", tmp_path / "a.txt", "--out", tmp_path / "out", "--classes"
    assert "class numbers, 0, 3" in memot(*command, "car", fails=True)
    memot(*command, "3")
    assert read_table(tmp_path / "out" / "a.txt").classes.tolist() == [3] * 8


def test_a_header_needs_no_id_and_features_follow_their_rows(tmp_path):
    (tmp_path / "a.csv").write_text("frame,x1,y1,x2,y2,confidence\n2,5,5,9,9,0.2\n1,0,0,4,8,0.7\n")
    np.save(tmp_path / "a.npy", [[2.0], [1.0]])
    boxes, scores, _, features = vars(DetectionFile.read(tmp_path / "a.csv").at(1)).values()
    assert (boxes.tolist(), scores.astype(float).round(6).tolist(), features.tolist()) == ([[0, 0, 4, 8]], [0.7], [[1]])


def test_columns_that_a_header_does_not_know_may_hold_anything(tmp_path):
    header = "x_min,y_min,x_max,y_max,class_id,confidence,tracker_id,class_name,frame_number,note\n"
    (tmp_path / "a.csv").write_text(header + "5,6,9,10,2,0.5,,car,1,\n5,6,9,10,0,0.5,,person,2,checked\n")
    boxes, _, classes, _ = vars(DetectionFile.read(tmp_path / "a.csv").at(1)).values()
    assert (boxes.tolist(), classes.tolist()) == ([[5, 6, 9, 10]], [2])


@pytest.mark.parametrize(
    ("text", "options", "why"),
    [
        ("", [], "there were no boxes"),
        (rows([1, 2], class_id=1), ["--classes", "2"], "none of the 4 boxes is of a wanted class"),
        (rows([1, 2]).replace(",40,", ",0,"), [], "no box has a width and a height"),
        (rows([1, 2]).replace(",0.9,", ",0.01,"), [], "no score reached the birth threshold"),
    ],
    ids=range(4),
)
def test_a_run_with_no_track_gives_an_empty_result_and_says_why(memot, tmp_path, text, options, why):
    (tmp_path / "a.txt").write_text(text)
    assert f"no tracks ({why}" in memot("track", tmp_path / "a.txt", "--out", tmp_path / "out", *options)
    assert not (tmp_path / "out" / "a.txt").read_text()


def test_detections_that_count_from_zero_give_a_clean_files_tracks(memot, tmp_path):
    (tmp_path / "a.txt").write_text(rows(range(1, 6)))
    (tmp_path / "b.txt").write_text(
        "".join(f"{int(row[0]) - 1}{row[1:]}" for row in rows(range(1, 6)).splitlines(True))
    )
    said = [memot("track", tmp_path / name, "--out", tmp_path / "out") for name in ("a.txt", "b.txt")]
    assert ["frame 0 is frame 1" in text for text in said] == [False, True]
    assert (tmp_path / "out" / "a.txt").read_text() == (tmp_path / "out" / "b.txt").read_text() != ""


def test_saved_results_are_drawn_as_the_run_drew_them(memot, tmp_path):
    sequence = write_detected(tmp_path / "yard", frames=10, images=True)
    memot("track", sequence, "--detections", "det/det.txt", "--video", "--out", tmp_path / "first")
    memot("draw", sequence, tmp_path / "first", "--out", tmp_path / "again")
    paths = sequence, tmp_path / "first" / "yard.mp4", tmp_path / "again" / "yard.mp4"
    plain, first, again = (np.array([frame.image for frame in find_source(path).frames()], int) for path in paths)
    assert np.abs(again - first).mean() < 1 < 5 < np.abs(again - plain).mean()
    assert "is the input" in memot("draw", paths[1], tmp_path / "first", "--out", tmp_path / "first", fails=True)
    (tmp_path / "long.txt").write_text(walker(11))
    good = paths[2].read_bytes()
    assert "row 11: frame 11 is past" in memot(
        "draw", paths[1], tmp_path / "long.txt", "--out", paths[2].parent, fails=True
    )
    assert paths[2].read_bytes() == good


def test_a_truncated_video_keeps_the_tracks_so_far(memot, tmp_path):
    video = write_video(tmp_path / "a.mkv", np.arange(40) / 10, (160, 120))
    video.write_bytes(video.read_bytes()[: video.stat().st_size * 2 // 3])
    (tmp_path / "boxes.txt").write_text(rows(range(1, 41)))
    said = memot("track", video, "--detections", tmp_path / "boxes.txt", "--out", tmp_path, fails=True)
    last = read_table(tmp_path / "a.partial.txt").frames[-1]
    assert f"cut short after frame {last}," in said
    assert not (tmp_path / "a.txt").exists()


@pytest.fixture
def signal_at_frame_five(monkeypatch):
    def arm(number):
        at = DetectionFile.at
        monkeypatch.setattr(DetectionFile, "at", lambda self, n: signal.raise_signal(number) if n == 5 else at(self, n))

    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    yield arm
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_keeps_the_good_result_and_the_tracks_so_far(capsys, signal_at_frame_five, tmp_path, number):
    (tmp_path / "a.txt").write_text(rows(range(1, 9)))
    command = ["track", str(tmp_path / "a.txt"), "--out", str(tmp_path / "out")]
    assert main(command) == 0
    signal_at_frame_five(number)
    assert main(command) == 130
    assert "interrupted; the tracks to frame 4 are in" in capsys.readouterr().err
    assert [read_table(tmp_path / "out" / name).frames[-1] for name in ("a.txt", "a.partial.txt")] == [8, 4]


def test_ctrl_c_leaves_every_row_of_a_live_stream_in_every_format(memot, signal_at_frame_five, tmp_path):
    (tmp_path / "boxes.txt").write_text(rows(range(1, 9)))
    signal_at_frame_five(signal.SIGINT)
    options = "--detections", tmp_path / "boxes.txt", "--no-appearance", "--format", ",".join(BOX_FILES)
    with serving(write_video(tmp_path / "a.ts", np.arange(30) / 10).read_bytes()) as address:
        memot("track", address, *options, "--out", tmp_path)
    for path in ResultFiles(tmp_path, "yard", BOX_FILES).box_tables.values():
        assert read_table(path).frames.tolist() == [1, 1, 2, 2, 3, 3, 4, 4]


def test_ctrl_c_ends_a_live_stream_whose_results_never_replace_earlier_ones(memot, signal_at_frame_five, tmp_path):
    (tmp_path / "boxes.txt").write_text(rows(range(1, 9)))
    signal_at_frame_five(signal.SIGINT)
    with serving(write_video(tmp_path / "a.ts", np.arange(30) / 10).read_bytes()) as address:
        for name in "yard.txt", "yard-2.txt":
            assert "4 frames, 2 tracks" in memot(
                "track", address, "--detections", tmp_path / "boxes.txt", "--no-appearance", "--out", tmp_path
            )
            assert read_table(tmp_path / name).frames[-1] == 4


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (rows([1]) + "2,-1,5,5,nan,5,0.9,-1,-1,-1\n", [], "a.txt, row 3: a value is NaN"),
        ("1,10,20,50,120,0.9\n", [], "add a header such as frame,x1,y1,x2,y2,score"),
        (rows([1, 2_000_000_000]), [], "past the limit"),
        (rows([1] * 2100), [], "frame 1 has 4,200 boxes"),
        (rows([1]), ["--video"], "no frames of a to draw on"),
        (rows([1]), ["--model", "mmtt-pluss"], "the shipped models are "),
        (rows([1]), ["--interpolate", "1e9"], "gaps of 0 to 10 seconds"),
    ],
    ids=range(7),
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
    assert "tracks images" in memot(*command, tmp_path / "out", "--model", tiny_run, fails=True)
    assert file.read_text() == rows([1, 2, 3])
    file.write_text(rows([1, 4]))
    assert "row 3: frame 4 is past" in memot(*command, tmp_path / "out", fails=True)
