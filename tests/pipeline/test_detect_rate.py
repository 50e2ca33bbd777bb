"""Running the detector on only some frames, in files and in live streams."""

import io
import pickle
import threading
import time

import numpy as np
import pytest
from PIL import Image

import memot_jax
from memot_jax import Detections, InputError
from memot_jax.cli import main
from memot_jax.io import decoding
from memot_jax.io.tables import read_table
from memot_jax.io.video_writer import VideoWriter
from memot_jax.pipeline.schedule import FixedRate
from tests.videos import send, server

WIDTH = 640


def square_at(x):
    """Returns an image with a white square of 24 pixels from this x on, or with none."""
    image = np.zeros((96, WIDTH, 3), np.uint8)
    if x is not None:
        image[40:64, round(x) : round(x) + 24] = 255
    return image


def write_square(path, positions, fps=30):
    with VideoWriter(path, fps) as writer:
        for x in positions:
            writer.write(square_at(x))
    return path


class SquareFinder:
    def __init__(self, seconds=0.0):
        self.seconds = seconds
        self.count = 0

    def __call__(self, image):
        self.count += 1
        time.sleep(self.seconds)
        columns = np.flatnonzero(image[52, :, 1] > 128)
        return Detections([[columns[0], 40, columns[-1] + 1, 64]] if len(columns) else [], [0.9] * bool(len(columns)))


def tracked(video, **options):
    detector = SquareFinder()
    return [tracks for _, tracks in memot_jax.track_video(video, detector=detector, **options)], detector.count


@pytest.mark.parametrize(("detect_fps", "count"), [("all", 62), (10, 22), (4, 10), (100, 62)])
def test_every_frame_gets_its_box_however_seldom_the_detector_runs(tmp_path, detect_fps, count):
    positions = 20 + np.arange(62)
    results, detector_count = tracked(write_square(tmp_path / "a.mp4", positions), detect_fps=detect_fps)
    assert detector_count == count  # at evenly spaced times, and on the last frame
    assert [tracks.ids.tolist() for tracks in results] == [[1]] * 62
    np.testing.assert_allclose([tracks.boxes[0, 0] for tracks in results], positions, atol=2)
    assert sum(not tracks.predicted[0] for tracks in results) == count
    assert not any(tracks.lost[0] for tracks in results)


@pytest.mark.parametrize(("fps", "detect_fps"), [(25, 10), (29.97, 10), (30, 20), (60, 7)])
def test_a_rate_that_does_not_divide_the_frame_rate_is_kept_on_average(fps, detect_fps):
    schedule = FixedRate(detect_fps, fps)
    assert sum(map(schedule.is_due, np.arange(round(100 * fps)) / fps)) == pytest.approx(100 * detect_fps, abs=1)


def test_by_default_the_detector_runs_more_often_while_the_scene_is_fast(tmp_path):
    speeds = np.repeat([0.5, 12, 0.5], [60, 40, 60])  # pixels a frame
    results, _ = tracked(write_square(tmp_path / "a.mp4", 10 + speeds.cumsum()))
    was_detected = np.array([not tracks.predicted.all() for tracks in results])
    assert was_detected[12:60].sum() == 12
    assert was_detected[80:100].all()
    assert was_detected[120:156].sum() == 9
    assert len({int(track_id) for tracks in results[80:] for track_id in tracks.ids}) == 1


def test_a_newcomer_has_its_box_from_the_first_frame_in_which_it_was_detected(tmp_path):
    results, _ = tracked(write_square(tmp_path / "a.mp4", [None] * 12 + [100] * 30), detect_fps=5)
    assert [len(tracks) for tracks in results] == [0] * 7 + [1] * 35  # the detector ran on frames 7 and 13


def test_one_missed_detection_is_bridged_and_marked(tmp_path):
    positions = [None if number == 24 else 20 + number for number in range(48)]
    results, _ = tracked(write_square(tmp_path / "a.mp4", positions), detect_fps=5)
    np.testing.assert_allclose([tracks.boxes[0, 0] for tracks in results], 20 + np.arange(48), atol=2)
    assert [number for number, tracks in enumerate(results) if tracks.lost[0]] == list(range(22, 28))


def test_a_rate_also_thins_a_file_of_detections_and_no_frame_is_lost(tmp_path):
    rows = [[number, -1, 20 + number, 40, 24, 24, 0.9] for number in range(5, 41, 3)]
    np.savetxt(tmp_path / "boxes.txt", rows, "%g", ",")
    video = write_square(tmp_path / "a.mp4", 20 + np.arange(1, 41))
    tracked_frames = list(memot_jax.track_video(video, detections=tmp_path / "boxes.txt", detect_fps=5))
    assert [frame.number for frame, _ in tracked_frames] == list(range(1, 41))
    np.testing.assert_allclose([tracks.boxes[0, 0] for _, tracks in tracked_frames[4:35]], range(25, 56), atol=2)


def test_a_frame_is_converted_only_when_it_is_looked_at(tmp_path, monkeypatch):
    conversions = []
    to_rgb = decoding.Orientation.to_rgb
    monkeypatch.setattr(decoding.Orientation, "to_rgb", lambda *both: conversions.append(1) or to_rgb(*both))
    video = write_square(tmp_path / "a.mp4", 20 + np.arange(31))
    frames = [frame for frame, _ in memot_jax.track_video(video, detector=SquareFinder(), detect_fps=3)]
    assert len(conversions) == 4
    assert np.abs(pickle.loads(pickle.dumps(frames[5])).image.astype(int) - square_at(25)).mean() < 1
    assert frames[5].image is frames[5].image
    assert len(conversions) == 5


def test_the_frames_before_a_cut_are_all_tracked(tmp_path):
    for number in range(1, 13):
        Image.fromarray(square_at(20 + number)).save(tmp_path / f"{number}.png")
    (tmp_path / "12.png").write_bytes(b"")
    results = []
    with pytest.raises(InputError, match=r"12\.png"):
        results.extend(memot_jax.track_video(tmp_path, fps=30, detector=SquareFinder(), detect_fps=5))
    assert [len(tracks) for _, tracks in results] == [1] * 11


def test_the_command_writes_every_frame_and_says_how_many_were_detected_in(memot, calls, tmp_path):
    video = write_square(tmp_path / "a.mp4", [20] * 31)
    assert "31 frames, detected in 4, 2 tracks" in memot("track", video, "--detect-fps", 3, "--out", tmp_path / "out")
    assert read_table(tmp_path / "out" / "a.txt").frames.tolist() == np.arange(1, 32).repeat(2).tolist()
    assert "31 frames, 2 tracks" in memot("track", video, "--detect-fps", "all", "--out", tmp_path / "out")
    assert len(calls) == 4 + 31


@pytest.mark.parametrize("rate", ["0", "-3", "nan", "often"])
def test_a_rate_that_makes_no_sense_is_refused(capsys, rate):
    with pytest.raises(SystemExit):
        main(["track", "a.mp4", "--out", "out", f"--detect-fps={rate}"])
    assert "a number from 0.1 up" in capsys.readouterr().err
    with pytest.raises(InputError, match=r"a number from 0\.1 up"):
        memot_jax.track_video("a.mp4", detect_fps=rate)


def test_a_live_source_goes_on_while_the_detector_is_busy():
    """The camera waits for each frame to come out, and the detector is let finish only at every sixth."""
    came_out = threading.Semaphore(0)
    finder = SquareFinder()
    may_finish = threading.Semaphore(0)

    def camera(request, _):
        send(request, b"", Content_Type="multipart/x-mixed-replace;boundary=frame")
        for number in range(300):
            jpeg = io.BytesIO()
            Image.fromarray(square_at(20 + number)).save(jpeg, "JPEG")
            head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {jpeg.tell()}\r\n\r\n"
            request.wfile.write(head.encode() + jpeg.getvalue() + b"\r\n")
            came_out.acquire(timeout=0.2)

    def slow_detector(image):
        may_finish.acquire(timeout=10)
        return finder(image)

    memot_jax.Tracker().update([[0, 0, 9, 9]], image=square_at(0))  # compiles the step
    errors = {}
    with server(camera) as address:
        for frame, tracks in memot_jax.track_video(address, fps=30, detector=slow_detector):
            errors[frame.number] = tracks.boxes[:, 0] - (19 + frame.number)
            came_out.release()
            if frame.number % 6 == 0:
                may_finish.release()
                time.sleep(0.05)
            if frame.number == 60:
                break
    assert list(errors) == list(range(1, 61))
    assert finder.count <= 11
    assert not len(errors[5])
    # A box that stood still since its detection would be 6 to 12 pixels behind.
    assert np.abs([errors[number] for number in range(40, 61)]).max() < 4
