"""`memot track` on videos as people have them: a folder of them, with sound, or with a change of resolution."""

from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

import memot_jax
from memot_jax.cli import main
from memot_jax.core.errors import InputWarning
from memot_jax.core.files import atomic_write, locked
from memot_jax.io.tables import read_table
from memot_jax.io.video_writer import VideoWriter
from tests.videos import serving, write_video


def write_boxes(path, frames, scale=lambda _: 1):
    """Writes the detections of one object that moves right."""
    rows = ([n, -1, *(scale(n) * np.array([20 + n, 10, 10, 20])), 0.9] for n in frames)
    path.parent.mkdir(exist_ok=True)
    np.savetxt(path, list(rows), "%g", ",")
    return path


def test_bad_files_in_a_folder_are_reported_and_the_rest_are_tracked(capsys, tmp_path):
    videos = tmp_path / "videos"
    videos.mkdir()
    for name in "a", "b", "c", "d":
        write_video(videos / f"{name}.mkv", np.arange(40) / 10, (160, 120))
        write_boxes(tmp_path / "boxes" / f"{name}.txt", range(1, 11))
    (videos / "a.mkv").write_bytes(b"")
    (videos / "c.mkv").write_bytes((videos / "c.mkv").read_bytes()[:-30_000])
    words = "track", videos, "--detections", tmp_path / "boxes", "--out", tmp_path / "out"
    assert main([str(word) for word in words]) == 1
    unreadable, _, truncated, _, total = capsys.readouterr().err.splitlines()
    assert "a.mkv: not a readable video" in unreadable
    assert "c.mkv: cut short" in truncated
    assert "2 of 4 sources failed" in total
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["b.txt", "c.partial.txt", "d.txt"]


def write_video_with_a_beep(path, codec, rate, layout, start):
    """Writes two seconds from `start` on, with a beep from one second in to the end."""
    with av.open(path, "w") as container:
        video = container.add_stream("libx264", 10, width=64, height=48)
        audio = container.add_stream(codec, rate, layout=layout)
        for tenth in range(20):
            image = av.VideoFrame.from_ndarray(np.zeros((48, 64, 3), np.uint8), format="rgb24")
            image.pts = 10 * start + tenth
            image.time_base = Fraction(1, 10)
            wave = (tenth >= 10) * 0.5 * np.sin(2 * np.pi * 440 * np.arange(rate // 10) / rate)
            sound = av.AudioFrame.from_ndarray(wave[None].astype(np.float32), format="fltp", layout="mono")
            sound.sample_rate = rate
            sound.pts = image.pts * rate // 10
            sound.time_base = Fraction(1, rate)
            container.mux([*video.encode(image), *audio.encode(sound)])
        container.mux([*video.encode(), *audio.encode()])
    return path


@pytest.mark.parametrize(
    ("name", "codec", "rate", "layout", "start"),
    [("a.mp4", "aac", 44100, "stereo", 0), ("a.mov", "pcm_mulaw", 8000, "mono", 0), ("a.ts", "ac3", 48000, "5.1", 50)],
)
def test_the_drawn_video_keeps_the_sound_in_step(memot, tmp_path, name, codec, rate, layout, start):
    video = write_video_with_a_beep(tmp_path / name, codec, rate, layout, start)
    boxes = write_boxes(tmp_path / "boxes.txt", range(1, 21))
    memot("track", video, "--detections", boxes, "--video", "--out", tmp_path / "out")
    with av.open(tmp_path / "out" / "a.mp4") as drawn:
        assert drawn.streams.audio[0].codec_context.name == "aac"
        loud = [chunk.time for chunk in drawn.decode(audio=0) if np.abs(chunk.to_ndarray()).max() > 0.1]
    assert (loud[0], loud[-1]) == pytest.approx((1, 2), abs=0.07)
    memot("draw", video, tmp_path / "out", "--fps", 20, "--out", tmp_path / "faster")
    with av.open(tmp_path / "faster" / "a.mp4") as drawn:
        assert not drawn.streams.audio


def test_the_drawn_video_keeps_wide_pixels(memot, tmp_path):
    with VideoWriter(tmp_path / "a.mp4", 25) as writer:
        writer.write(np.zeros((48, 64, 3), np.uint8), pixel_aspect=4 / 3)
    boxes = write_boxes(tmp_path / "boxes.txt", [1])
    memot("track", tmp_path / "a.mp4", "--detections", boxes, "--video", "--out", tmp_path / "out")
    with av.open(tmp_path / "out" / "a.mp4") as drawn:
        assert float(drawn.streams.video[0].display_aspect_ratio) == pytest.approx(16 / 9)


@pytest.mark.parametrize("name", ["a.ts", "a"])
def test_tracks_carry_on_across_a_change_of_resolution(memot, tmp_path, name):
    source = tmp_path / name
    if name == "a.ts":
        small = write_video(tmp_path / "small.ts", np.arange(5) / 10)
        large = write_video(tmp_path / "large.ts", np.arange(5, 10) / 10, (192, 144))
        source.write_bytes(small.read_bytes() + large.read_bytes())
    else:
        source.mkdir()
        for number in range(1, 11):
            Image.new("L", (64, 48) if number <= 5 else (192, 144)).save(source / f"{number}.png")
    boxes = write_boxes(tmp_path / "boxes.txt", range(1, 11), lambda number: 1 if number <= 5 else 3)
    assert "resolution changes" in memot("track", source, "--detections", boxes, "--fps", 10, "--out", tmp_path / "out")
    results = read_table(tmp_path / "out" / "a.txt")
    assert results.ids.tolist() == [1] * 10
    np.testing.assert_allclose(results.boxes[-1], [90, 30, 120, 90], atol=3)


def test_a_damaged_frame_loses_none_of_the_given_detections(memot, tmp_path):
    video = write_video(tmp_path / "a.avi", np.arange(10) / 10, codec="mjpeg", pixels="yuvj420p")
    command = "track", video, "--detections", write_boxes(tmp_path / "boxes.txt", range(1, 11)), "--video", "--out"
    memot(*command, tmp_path / "clean")
    with av.open(video) as container:
        payload = [bytes(packet) for packet in container.demux()][4]
    video.write_bytes(video.read_bytes().replace(payload, bytes(len(payload))))
    assert "could not be decoded" in memot(*command, tmp_path / "damaged")
    damaged, clean = (read_table(tmp_path / name / "a.txt") for name in ("damaged", "clean"))
    assert (damaged.frames.tolist(), damaged.ids.tolist()) == (list(range(1, 11)), [1] * 10)
    np.testing.assert_allclose(damaged.boxes, clean.boxes, atol=0.1)  # its neighbour's image stands in for its own


def test_an_assumed_frame_rate_is_mentioned(memot, tmp_path):
    Image.new("L", (64, 48)).save(tmp_path / "1.png")
    boxes = write_boxes(tmp_path / "boxes.txt", [1])
    command = "track", tmp_path, "--detections", boxes, "--out", tmp_path / "out"
    assert "1 frames at an assumed 30 fps (set it with --fps)" in memot(*command)
    assert "--fps" not in memot(*command, "--fps", 30)
    with pytest.warns(InputWarning, match="30 fps is assumed"):
        memot_jax.track_video(tmp_path, detections=boxes)


def test_a_result_that_another_run_is_writing_is_left_to_it(memot, tmp_path):
    boxes = write_boxes(tmp_path / "a.txt", [1, 2])
    with atomic_write(tmp_path / "out" / "a.txt") as partial:
        partial.write_text("the other run's")
        assert "another run is writing" in memot("track", boxes, "--out", tmp_path / "out", fails=True)
    assert (tmp_path / "out" / "a.txt").read_text() == "the other run's"


def test_two_cameras_with_one_name_get_a_result_each(memot, tmp_path):
    boxes = write_boxes(tmp_path / "boxes.txt", [1, 2])
    data = write_video(tmp_path / "a.ts", np.arange(30) / 10).read_bytes()
    with serving(data) as address, locked(tmp_path / "out" / "yard", "the first camera's run holds this"):
        assert "yard-2.txt" in memot("track", address, "--detections", boxes, "--out", tmp_path / "out")


@pytest.mark.parametrize("words", ["track a.mp4 --out gs://bucket/run", "export mmtt-plus --out s3://bucket/run"])
def test_a_bucket_does_not_become_a_local_folder(capsys, words):
    with pytest.raises(SystemExit):
        main(words.split())
    assert "must be a local path" in capsys.readouterr().err


def test_a_sequence_may_hold_its_frames_as_a_video(tmp_path):
    (tmp_path / "yard").mkdir()
    write_video(tmp_path / "yard" / "video.mp4", np.arange(10) / 10)
    write_boxes(tmp_path / "yard" / "det" / "det.txt", range(1, 11))
    (tmp_path / "yard" / "seqinfo.ini").write_text("[Sequence]\nframeRate=10\nseqLength=10\n")
    tracked = list(memot_jax.track_video(tmp_path / "yard", detections="det/det.txt"))
    assert [(frame.image.shape, len(tracks)) for frame, tracks in tracked] == [((48, 64, 3), 1)] * 10
    assert tracked[-1][0].time == pytest.approx(0.9)
