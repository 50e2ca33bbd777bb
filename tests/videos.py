"""Videos as cameras and phones make them, and a server for them."""

import contextlib
import http.server
import itertools
import threading
from fractions import Fraction

import av
import numpy as np


def write_video(
    path, times, size=(64, 48), codec="libx264", pixels="yuv420p", steady=False, keyframe_interval=250, **options
):
    """Frames at these seconds. Frame n, from 0, is noise around a grey of level 40 + 4 n."""
    rng = np.random.default_rng(0)
    with av.open(path, "w", options=options) as container:
        stream = container.add_stream(codec, 10, width=size[0], height=size[1], pix_fmt=pixels)
        stream.codec_context.time_base = Fraction(1, 10 if steady or path.suffix == ".avi" else 1000)
        stream.codec_context.gop_size = keyframe_interval
        for number, time in enumerate(times):
            grey = rng.integers(-9, 10, (*size[::-1], 1), np.int16) + 40 + 4 * number
            frame = av.VideoFrame.from_ndarray(grey.repeat(3, axis=2).astype(np.uint8), format="rgb24")
            frame.pts, frame.time_base = round(1000 * time), Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def grey_levels(frames):
    return [frame.image.mean() for frame in frames]


@contextlib.contextmanager
def server(respond):
    """Yields the address of an HTTP server on this machine. `respond(request, n)` answers its nth request, from 0."""
    numbers = itertools.count()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            with contextlib.suppress(ConnectionError):
                respond(self, next(numbers))

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://user:secret@127.0.0.1:{running.server_port}/yard.ts?key=secret"
        running.shutdown()


def send(request, data, **headers):
    request.send_response(200)
    for name, value in headers.items():
        request.send_header(name.replace("_", "-"), value)
    request.end_headers()
    request.wfile.write(data)


def serving(data, **headers):
    """Returns a `server` that sends `data`. Without a Content-Length among the headers, it is a live stream."""
    return server(lambda request, _: send(request, data, **headers))
