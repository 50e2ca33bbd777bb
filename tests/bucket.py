"""A mock of Google Cloud Storage on 127.0.0.1, with the part of its JSON API that gcsfs and TensorStore use."""

import contextlib
import http.server
import itertools
import json
import os
import re
import threading
import urllib.parse

import fsspec.config
import pytest
from google.auth.compute_engine import _metadata

BUCKET = "bucket"
_TIME = "2025-01-01T00:00:00.000Z"
_ROUTE = re.compile(r"(?:/download|/upload)?/storage/v1/b/(?P<bucket>[^/]+)(?P<objects>/o/?(?P<name>.*))?")


class MockBucket(http.server.ThreadingHTTPServer):
    """Serves one bucket from memory.

    Attributes:
        files: the contents of each file, by its name in the bucket.
        intercept: it is called before each request with "read", "write" or "delete", and the file's name. If it
            returns an HTTP status, the request fails with that.
    """

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.files = {}
        self.intercept = lambda action, name: None
        self.generations = {}
        self.uploads = {}  # the bytes so far of each resumable upload
        self.counter = itertools.count(1)
        self.lock = threading.Lock()
        self.address = f"127.0.0.1:{self.server_port}"

    def names(self, folder):
        """Returns the sorted names of the files and folders directly in a folder."""
        paths = [name.removeprefix(f"{folder}/") for name in list(self.files) if name.startswith(f"{folder}/")]
        return sorted({path.partition("/")[0] for path in paths})

    def download(self, folder, destination):
        """Copies a folder to the local disk, and returns the copy."""
        for name, content in list(self.files.items()):
            if name.startswith(f"{folder}/"):
                path = destination / name.removeprefix(f"{folder}/")
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
        return destination

    def handle_error(self, request, client_address):
        """Ignores the connections that a client cancels, or that break when it is killed."""


@contextlib.contextmanager
def serve_bucket():
    """Yields a `MockBucket`, and keeps Google's libraries from every other address, here and in child processes.

    Enter it only once in a process, since TensorStore keeps the first address that it is given.
    """
    with MockBucket() as server, pytest.MonkeyPatch.context() as patch:
        environment = {
            "STORAGE_EMULATOR_HOST": f"http://{server.address}",
            "TENSORSTORE_GCS_HTTP_URL": f"http://{server.address}",
            "TENSORSTORE_GCS_HTTP_VERSION": "1.1",
            "TENSORSTORE_GCS_BACKEND": "gcs",
            "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false",  # which needs gRPC
            "EPATH_USE_TF": "false",
            # No library may look for real credentials, on this disk or on a metadata server.
            "FSSPEC_GCS_TOKEN": "anon",
            "GOOGLE_AUTH_TOKEN_FOR_TESTING": "mock",
            "GOOGLE_APPLICATION_CREDENTIALS": os.devnull,
            "NO_GCE_CHECK": "true",
            "GCE_METADATA_HOST": server.address,
            "GCE_METADATA_ROOT": server.address,
            "GCE_METADATA_IP": server.address,
        }
        for name, value in environment.items():
            patch.setenv(name, value)
        # These two read the environment when they are imported, which has already happened in this process.
        patch.setattr(_metadata, "_NO_GCE_CHECK", True)
        patch.setitem(fsspec.config.conf, "gcs", {"token": "anon"})
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle_request(self):
        url = urllib.parse.urlsplit(self.path)
        self.query = dict(urllib.parse.parse_qsl(url.query))
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        route = _ROUTE.fullmatch(url.path)
        if route is None or route["bucket"] != BUCKET:
            return self.fail(404)
        name = urllib.parse.unquote(route["name"] or "") or self.query.get("name", "")
        action = {"GET": "read", "POST": "write", "DELETE": "delete"}[self.command]
        if status := self.server.intercept(action, name):
            return self.fail(status)
        with self.server.lock:
            if not route["objects"]:
                return self.reply({"name": BUCKET})
            if not name:
                return self.list_files()
            generation = self.server.generations.get(name, "1") if name in self.server.files else "0"
            if self.query.get("ifGenerationMatch", generation) != generation:
                return self.fail(412)
            if action == "write":
                return self.write_file(name)
            if name not in self.server.files:
                return self.fail(404)
            if self.query.get("ifGenerationNotMatch") == generation:
                return self.reply(b"", 304)
            if action == "delete":
                del self.server.files[name]
                return self.reply(b"", 204)
            return self.read_file(name)

    do_GET = do_POST = do_DELETE = handle_request

    def list_files(self):
        prefix = self.query.get("prefix", "")
        names = sorted(name for name in self.server.files if name.startswith(prefix))
        folders = set()
        if self.query.get("delimiter"):
            folders = {name[: name.index("/", len(prefix)) + 1] for name in names if "/" in name[len(prefix) :]}
            names = [name for name in names if "/" not in name[len(prefix) :]]
        self.reply({"kind": "storage#objects", "items": list(map(self.metadata, names)), "prefixes": sorted(folders)})

    def read_file(self, name):
        metadata = self.metadata(name)
        if self.query.get("alt") != "media":
            return self.reply(metadata)
        content = self.server.files[name]
        headers = {"x-goog-generation": metadata["generation"]}
        if "Range" not in self.headers:
            return self.reply(content, headers=headers)
        first, last = self.headers["Range"].removeprefix("bytes=").split("-")
        start = int(first) if first else max(len(content) - int(last), 0)
        part = content[start : int(last) + 1] if first and last else content[start:]
        headers["Content-Range"] = f"bytes {start}-{start + len(part) - 1}/{len(content)}"
        return self.reply(part, 206, headers)

    def write_file(self, name):
        uploads = self.server.uploads
        if self.query.get("uploadType") == "resumable":
            upload_id = str(next(self.server.counter))
            uploads[upload_id] = b""
            query = urllib.parse.urlencode({"name": name, "upload_id": upload_id})
            location = f"http://{self.server.address}/upload/storage/v1/b/{BUCKET}/o?{query}"
            return self.reply(b"", headers={"Location": location})
        content = self.body
        if upload_id := self.query.get("upload_id"):
            content = uploads.pop(upload_id) + content
            if self.headers["Content-Range"].endswith("/*"):  # More parts follow.
                uploads[upload_id] = content
                return self.reply(b"", 308, {"Range": f"bytes=0-{len(content) - 1}"})
        self.server.files[name] = content
        self.server.generations[name] = str(next(self.server.counter))
        return self.reply(self.metadata(name))

    def metadata(self, name):
        return {
            "kind": "storage#object",
            "bucket": BUCKET,
            "name": name,
            "size": str(len(self.server.files[name])),
            "generation": self.server.generations.get(name, "1"),
            "timeCreated": _TIME,
            "updated": _TIME,
        }

    def fail(self, status):
        self.reply({"error": {"code": status, "message": f"the mock answers {status}"}}, status)

    def reply(self, content, status=200, headers=None):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
