"""Addresses, downloads, and live streams over HTTP."""

import errno
import io
import itertools
import threading
import time
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from memot_jax.core.errors import InputError, InputWarning
from memot_jax.io import containers, live
from memot_jax.io.decoding import Decoder
from memot_jax.io.discovery import find_source
from memot_jax.io.streams import Stream
from tests.videos import send, server, serving, write_video


@pytest.fixture
def recording(tmp_path):
    """Twelve seconds of MPEG-TS, which is more than FFmpeg reads in order to open it."""
    return write_video(tmp_path / "a.ts", np.arange(40) * 0.3, (160, 120)).read_bytes()


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(containers, "TIMEOUT_SECONDS", 1)
    monkeypatch.setattr(live, "_FIRST_RETRY_SECONDS", 0.05)


@pytest.mark.parametrize(
    ("address", "label", "name"),
    [
        ("rtsp://admin:Zq9@cam:554/yard/main.sdp", "rtsp://cam:554/yard/main.sdp", "main"),
        ("rtsp://admin:a@Zq9@cam/yard", "rtsp://cam/yard", "yard"),
        ("rtsp://admin:Zq9/x?y#z@cam/yard", "rtsp://***", "stream"),
        ("rtsp://admin:99/Zq9@cam/yard", "rtsp://***", "stream"),
        ("rtsp://cam/user=admin_password=Zq9_channel=1.sdp?real", "rtsp://cam/***", "stream"),
        ("rtsp://cam/live/pwd=a/Zq9", "rtsp://cam/live/***", "stream"),
        ("http://cam:81/yard.ts?user=admin&pwd=a@Zq9", "http://cam:81/yard.ts", "yard"),
        ("https://cdn/yard.m3u8;token=Zq9", "https://cdn/***", "stream"),
        (Path("RTSP://admin:Zq9@[::1]:554/yard"), "rtsp://[::1]:554/yard", "yard"),
    ],
)
def test_a_password_reaches_neither_messages_nor_file_names(address, label, name):
    stream = Stream.parse(address)
    assert (str(stream), stream.name) == (label, name)
    assert "Zq9" in stream.address
    assert "Zq9" not in repr(stream)


def test_a_number_is_a_camera_unless_a_folder_has_that_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert Stream.parse("1") == Stream.parse("/dev/video1")
    assert (Stream.parse("1").name, Stream.parse("1").is_real_time) == ("camera1", True)
    (tmp_path / "1").mkdir()
    assert Stream.parse("1") is None
    assert Stream.parse("C:/videos/a.mp4") is None


def test_a_stream_is_read_whole_and_its_password_is_never_shown(recording):
    with serving(recording) as address:
        source = find_source(address)
        assert (source.name, source.is_live) == ("yard", True)
        assert [frame.time for frame in source.frames()] == pytest.approx(np.arange(40) * 0.3)
    with serving(b"not a video") as address, pytest.raises(InputError, match=r"127.0.0.1:\d+/yard.ts: not a") as error:
        find_source(address)
    assert "secret" not in str(error.value)


def test_a_download_that_breaks_off_is_an_error(recording):
    with serving(recording, Content_Length=len(recording)) as address:
        assert len(list(find_source(address).frames())) == 40
    half = recording[: len(recording) * 3 // 4]
    with serving(half, Content_Length=len(recording)) as address, pytest.raises(InputError, match="broke off after"):
        list(find_source(address).frames())


@pytest.mark.usefixtures("impatient")
def test_a_stalled_stream_is_reopened_and_its_numbers_and_times_carry_on(recording):
    done = threading.Event()

    def respond(request, number):
        if number in (1, 2):
            request.send_error(503)
            return
        send(request, recording)
        if number == 0:
            done.wait()

    with server(respond) as address, pytest.warns(InputWarning, match="nothing came for 1 seconds.*reconnecting"):
        frames = list(find_source(address).frames())
    done.set()
    assert [frame.number for frame in frames] == list(range(1, len(frames) + 1))
    assert len(frames) >= 79  # the first connection's last packet has no end
    assert np.diff([frame.time for frame in frames[-40:]]) == pytest.approx(0.3)
    assert frames[-40].time - frames[-41].time >= 0.05 + 0.1 + 0.2  # three waits, each twice the last


def mjpeg_camera(request, number, frames=12, period=0.1):
    """Answers its first request as a cheap IP camera does, with JPEGs and no rate, and is then switched off."""
    if number:
        request.send_error(503)
        return
    send(request, b"", Content_Type="multipart/x-mixed-replace;boundary=frame")
    for index in range(frames):
        jpeg = io.BytesIO()
        Image.effect_noise((96, 64), 20 + index).convert("RGB").save(jpeg, "JPEG")
        head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {jpeg.tell()}\r\n\r\n"
        request.wfile.write(head.encode() + jpeg.getvalue() + b"\r\n")
        time.sleep(period)


@pytest.mark.usefixtures("impatient")
@pytest.mark.filterwarnings("ignore:.*reconnecting")
def test_a_camera_with_no_rate_is_timed_by_the_clock_and_given_up_on_at_last(monkeypatch):
    monkeypatch.setattr(live, "_GIVE_UP_SECONDS", 0.3)
    frames = []
    with server(lambda request, number: mjpeg_camera(request, number, period=0.2)) as address:
        source = find_source(address)
        with pytest.raises(InputError, match=r"broke off after frame 12 .* did not come back in 0.3 seconds"):
            frames.extend(source.frames())
    assert not source.fps_is_assumed
    assert np.median(np.diff([frame.time for frame in frames])) > 0.15  # FFmpeg's own guess is 0.04


@pytest.mark.filterwarnings("ignore:.*reconnecting")
def test_an_interrupt_ends_the_wait_for_a_lost_camera():
    with server(lambda request, number: mjpeg_camera(request, number, frames=3)) as address:
        source = find_source(address)
        frames = source.frames()
        next(frames)
        threading.Timer(0.5, source.interrupt).start()
        assert [frame.number for frame in frames] == [2, 3]


def test_a_camera_that_has_no_frame_ready_is_asked_again(tmp_path):
    video = containers.open_video(write_video(tmp_path / "a.mp4", np.arange(5) / 10))
    packets = video.container.demux(video.stream)

    class MacCamera:
        format = video.container.format

        def demux(self, _):
            packet = next(packets, None)
            if packet is not None:
                yield packet
                raise av.error.BlockingIOError(errno.EAGAIN, "try again")

    with video.container:
        frames = Decoder(video._replace(container=MacCamera()), "camera").frames()
        assert [frame.number for frame in frames] == [1, 2, 3, 4, 5]


def test_a_slow_reader_of_a_live_stream_gets_the_newest_frames_and_then_its_error():
    started = threading.Event()
    finished = threading.Event()

    def camera():
        yield 0
        started.wait()
        yield from range(1, 100)
        finished.set()
        raise InputError("unplugged")

    frames = live.keep_up(camera())
    received = list(itertools.islice(frames, 1))
    started.set()
    finished.wait()
    with pytest.raises(InputError, match="unplugged"):
        received.extend(frames)
    assert received == [0, *range(92, 100)]
