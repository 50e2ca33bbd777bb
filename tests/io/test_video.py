import threading

import av
import numpy as np
import pytest

from memot_jax.core.errors import InputError
from memot_jax.io.sources import find_source, find_sources
from memot_jax.io.streams import Stream, keep_up
from memot_jax.io.video_writer import VideoWriter
from tests.videos import serving, write_video

UNEVEN = [0, 0.1, 0.15, 0.6, 0.633, 1.5]


def test_a_written_video_is_h264_that_browsers_play_and_reads_back(tmp_path):
    colours = [(200, 30, 30), (30, 200, 30), (30, 30, 200)]
    with VideoWriter(tmp_path / "clip.mp4", fps=12.5) as writer:
        for colour in colours:
            writer.write(np.full((33, 47, 3), colour, np.uint8))
    with av.open(tmp_path / "clip.mp4") as container:
        codec = container.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt, codec.width, codec.height) == ("h264", "yuv420p", 48, 34)
    data = (tmp_path / "clip.mp4").read_bytes()
    assert data.index(b"moov") < data.index(b"mdat")
    (source,) = find_sources(tmp_path / "clip.mp4")
    frames = list(source.frames())
    assert (source.name, source.fps) == ("clip", 12.5)
    assert [(f.number, f.time) for f in frames] == [(1, 0), (2, 0.08), (3, 0.16)]
    np.testing.assert_allclose([f.image[9, 9] for f in frames], colours, atol=5)


def test_a_phones_rotation_tag_is_honoured(tmp_path):
    picture = np.zeros((32, 64, 3), np.uint8)
    picture[:16, :16] = 255
    with av.open(tmp_path / "phone.mp4", "w") as container:
        stream = container.add_stream("libx264", 30, width=64, height=32)
        stream.set_display_rotation(-90)  # a quarter turn clockwise takes the top left to the top right
        container.mux([*stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")), *stream.encode()])
    (frame,) = find_sources(tmp_path / "phone.mp4")[0].frames()
    assert frame.image.shape == (64, 32, 3)
    assert frame.image[4, 28, 0] > 200 > frame.image[4, 4, 0]


def test_uneven_times_are_read_and_written_as_they_are(tmp_path):
    with VideoWriter(tmp_path / "copy.mp4", 4) as writer:
        for frame in find_source(write_video(tmp_path / "phone.mp4", UNEVEN)).frames():
            writer.write(frame.image, frame.time)
    for name in "phone.mp4", "copy.mp4":
        assert [frame.time for frame in find_source(tmp_path / name).frames()] == pytest.approx(UNEVEN)


@pytest.mark.parametrize(
    ("size", "codec", "pixels"),
    [((63, 47), "ffv1", "gray"), ((64, 48), "libx264", "yuv420p10le"), ((3840, 2160), "mjpeg", "yuvj420p")],
)
def test_odd_grey_ten_bit_and_4k_video_is_eight_bit_rgb(tmp_path, size, codec, pixels):
    (frame,) = find_source(write_video(tmp_path / "a.mkv", [0], size, codec, pixels)).frames()
    assert (frame.image.shape, frame.image.dtype) == ((*size[::-1], 3), np.uint8)
    assert frame.image.mean() == pytest.approx(40, abs=3)


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.mp4", {"movflags": "+faststart"}), ("a.mkv", {}), ("a.avi", {"codec": "mjpeg", "pixels": "yuvj420p"})],
)
def test_a_truncated_video_gives_its_frames_and_then_says_where_it_stopped(tmp_path, name, options):
    path, numbers = write_video(tmp_path / name, np.arange(40) / 10, (160, 120), **options), []
    assert len(list(find_source(path).frames())) == 40
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError) as error:
        numbers.extend(frame.number for frame in find_source(path).frames())
    assert 5 < numbers[-1] < 35
    assert f"after frame {numbers[-1]}" in str(error.value)


def test_a_stream_is_read_whole_and_its_password_is_never_shown(tmp_path):
    with serving(write_video(tmp_path / "a.ts", np.arange(30) / 10).read_bytes()) as address:
        source = find_source(address)
        assert (source.name, source.endless) == ("yard", True)
        assert [frame.time for frame in source.frames()] == pytest.approx(np.arange(30) / 10)
    with serving(b"not a video") as address, pytest.raises(InputError, match=r"127.0.0.1:\d+/yard.ts: not a") as error:
        find_source(address)
    assert "secret" not in str(error.value)


def test_a_number_is_a_camera_unless_a_folder_has_that_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert Stream.at("1") == Stream.at("/dev/video1")
    assert (Stream.at("1").name, Stream.at("1").real_time) == ("camera1", True)
    (tmp_path / "1").mkdir()
    assert Stream.at("1") is None


def test_a_slow_reader_of_a_live_stream_gets_the_newest_frames_and_then_its_error():
    started, finished = threading.Event(), threading.Event()

    def camera():
        yield 0
        started.wait()
        yield from range(1, 100)
        finished.set()
        raise InputError("unplugged")

    frames, got = keep_up(camera()), []
    assert next(frames) == 0
    started.set(), finished.wait()
    with pytest.raises(InputError, match="unplugged"):
        got.extend(frames)
    assert got == list(range(92, 100))
