"""A loopback server with PhysioNet's layout, and the faults of a real network."""

import hashlib
import threading
from collections import Counter
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from leadwise.tasks.io.download import Clock


class Mirror(ThreadingHTTPServer):
    request_queue_size = 64  # A connection that finds no room tries again only after a second.

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/files"
        self.files = {}
        self.requests = []  # (path, first byte)
        self.drops = Counter()  # By file name: how many more answers end half way.
        self.busy = Counter()  # By file name: how many more answers are 503.
        self.honours_ranges = True
        self.now_s = 0.0  # It moves only when the client waits, and then at once.
        self.times_s = []  # Of the requests.
        self.outage = lambda path: None  # May return "hang up", or the headers of a 503.
        self.before_answer = lambda path: None

    def publish(self, project, files, extra_lines=""):
        lines = [f"{hashlib.sha256(data).hexdigest()} {path}\n" for path, data in files.items()]
        listed = {**files, "SHA256SUMS.txt": ("".join(lines) + extra_lines).encode()}
        self.files |= {f"/files/{project}/{path}": data for path, data in listed.items()}

    def offsets(self, name):
        return [offset for path, offset in self.requests if path.endswith(name)]

    def handle_error(self, request, client_address):
        """Clients hang up on purpose."""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        mirror, path = self.server, unquote(self.path)
        name = path.rpartition("/")[2]
        offset = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").rstrip("-"))
        mirror.requests.append((path, offset))
        mirror.before_answer(path)
        offset *= mirror.honours_ranges
        mirror.times_s.append(mirror.now_s)
        if (outage := mirror.outage(path)) == "hang up":
            self.close_connection = True
        elif outage is not None:
            self.answer(503, headers=outage)
        elif path not in mirror.files:
            self.answer(404)
        elif mirror.busy[name]:
            mirror.busy[name] -= 1
            self.answer(503)
        elif offset and offset >= len(mirror.files[path]):
            self.answer(416)
        else:
            dropped = mirror.drops[name] > 0
            mirror.drops[name] -= dropped
            self.answer(206 if offset else 200, mirror.files[path][offset:], dropped)

    def answer(self, status, body=b"", dropped=False, headers=()):
        self.send_response_only(status)
        for name, value in dict(headers).items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if dropped else body)
        self.close_connection = dropped

    def log_message(self, *arguments):
        """Keep stderr for the client."""


@contextmanager
def serve_mirror(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Mirror() as mirror:

        def skip_to(_clock, moment_s):
            mirror.now_s = max(mirror.now_s, moment_s)

        monkeypatch.setattr(Clock, "now_s", lambda _clock: mirror.now_s)
        monkeypatch.setattr(Clock, "wait_until", skip_to)
        thread = threading.Thread(target=mirror.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield mirror
        finally:
            mirror.shutdown()
            thread.join()
