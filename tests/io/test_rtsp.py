"""A camera behind a real RTSP server, MediaMTX, on this machine."""

import contextlib
import socket
import subprocess
import threading
import time
from fractions import Fraction

import av
import numpy as np
import pytest

import memot_jax
from memot_jax.core.errors import InputError, InputWarning

pytestmark = pytest.mark.rtsp

CONFIG = """
logLevel: error
rtspAddress: 127.0.0.1:{port}
rtspTransports: [tcp]
rtmp: no
hls: no
webrtc: no
srt: no
authInternalUsers:
- {{user: admin, pass: Zq9secret, permissions: [{{action: publish}}, {{action: read}}]}}
paths:
  yard:
"""


@pytest.fixture
def address(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (tmp_path / "mediamtx.yml").write_text(CONFIG.format(port=port))
    with subprocess.Popen(["mediamtx", "mediamtx.yml"], cwd=tmp_path) as server:
        while server.poll() is None:
            with contextlib.suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.05)
        yield f"rtsp://admin:Zq9secret@127.0.0.1:{port}/yard"
        server.terminate()


@contextlib.contextmanager
def camera(address, left):
    """Publishes H.264 of a white box on black, at 20 fps, while the block lasts."""
    image = np.zeros((120, 160, 3), np.uint8)
    image[30:90, left : left + 30] = 255
    started = threading.Event()
    switched_off = threading.Event()

    def publish():
        with av.open(address, "w", format="rtsp", options={"rtsp_transport": "tcp"}) as container:
            stream = container.add_stream("libx264", 20, {"tune": "zerolatency", "g": "10"}, width=160, height=120)
            number = 0
            while not switched_off.wait(0.05):
                frame = av.VideoFrame.from_ndarray(image, format="rgb24")
                frame.pts = number
                frame.time_base = Fraction(1, 20)
                container.mux(stream.encode(frame))
                started.set()
                number += 1

    thread = threading.Thread(target=publish)
    thread.start()
    try:
        assert started.wait(20)
        yield
    finally:
        switched_off.set()
        thread.join()


def find_white_box(image):
    rows, columns = np.nonzero(image[..., 0] > 128)
    return memot_jax.Detections([[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]], [0.9])


def test_tracking_goes_on_with_the_same_tracker_when_the_camera_comes_back(address):
    def wait_for_track(left):
        return next((frame, tracks) for frame, tracks in run if np.any(np.abs(tracks.boxes[:, 0] - left) < 2))

    # Compiling would leave a long gap before the outage too, and two in a row are taken for a time-lapse.
    memot_jax.Tracker().update([[0, 0, 9, 9]])
    # Another thread warns as soon as the first camera stops, so the warnings are recorded from before that.
    with pytest.warns(InputWarning, match="reconnecting") as notes:  # noqa: PT031
        with camera(address, left=10):
            run = memot_jax.track_video(address, detector=find_white_box, appearance=False)
            first_frame, first_tracks = wait_for_track(left=10)
        time.sleep(7)  # longer than a lost track is kept
        with camera(address, left=120):
            frame, tracks = wait_for_track(left=120)
            run.close()
    assert tracks.ids.min() > first_tracks.ids.max()  # a new tracker would count from 1 again
    assert frame.time - first_frame.time > 7
    assert "Zq9" not in str(notes[0].message)


def test_a_wrong_password_is_refused_and_not_shown(address):
    with camera(address, left=10), pytest.raises(InputError, match="401 Unauthorized") as error:
        memot_jax.track_video(address.replace("Zq9secret", "Zq9wrong"))
    assert "Zq9" not in str(error.value)
