"""Videos as cameras and phones make them, and a server for them."""

import contextlib
import http.server
import threading
from fractions import Fraction

import av
import numpy as np


def write_video(path, times, size=(64, 48), codec="libx264", pixels="yuv420p", **options):
    """Frames at these seconds. Frame n, from 0, is noise around a grey of level 40 + 4 n."""
    rng = np.random.default_rng(0)
    with av.open(path, "w", options=options) as container:
        stream = container.add_stream(codec, 10, width=size[0], height=size[1], pix_fmt=pixels)
        stream.codec_context.time_base = Fraction(1, 10 if path.suffix == ".avi" else 1000)
        for number, time in enumerate(times):
            grey = rng.integers(-9, 10, (*size[::-1], 1), np.int16) + 40 + 4 * number
            frame = av.VideoFrame.from_ndarray(grey.repeat(3, axis=2).astype(np.uint8), format="rgb24")
            frame.pts, frame.time_base = round(1000 * time), Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


@contextlib.contextmanager
def serving(data):
    """The address of a server on this machine that sends `data` with no length, as a camera does."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(data)

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://user:secret@127.0.0.1:{server.server_port}/yard.ts?key=secret"
        server.shutdown()
