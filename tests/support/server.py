"""Serves a directory over HTTP on loopback, and injects faults on request."""

import base64
import hashlib
import re
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote, urlsplit


class Server:
    def __init__(self, root):
        self.root = root
        root.mkdir(parents=True, exist_ok=True)
        self.requests = []
        # The faults for each path's next requests: a status, "cut", "corrupt" or a redirect URL.
        self.faults = defaultdict(list)
        self.honours_ranges = True
        # The "user:password" that each top-level directory asks for.
        self.credentials = {}
        self._httpd = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._httpd.owner = self
        self.url = f"http://127.0.0.1:{self._httpd.server_port}"

    def __enter__(self):
        threading.Thread(target=self._httpd.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *details):
        self._httpd.shutdown()
        self._httpd.server_close()

    def put(self, path, content):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
        return f"{self.url}/{path}"

    def put_index(self, directory, *files):
        """Serve these pairs of a file name and its content as a package index. Return its URL."""
        links = defaultdict(str)
        for name, content in files:
            self.put(f"{directory}/files/{name}", content)
            digest = hashlib.sha256(content).hexdigest()
            project = name.partition("-")[0].replace("_", "-")
            links[project] += f'<a href="../files/{quote(name)}#sha256={digest}">{name}</a>'
        for project, page in links.items():
            self.put(f"{directory}/{project}/index.html", page.encode())
        return f"{self.url}/{directory}"

    def headers_for(self, path):
        return [headers for asked, headers in self.requests if asked == path]


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_HEAD(self):
        self._answer()

    def do_GET(self):
        self.wfile.write(self._answer())

    def _answer(self):
        server = self.server.owner
        path = unquote(urlsplit(self.path).path).lstrip("/")
        server.requests.append((path, self.headers))
        if secret := server.credentials.get(path.partition("/")[0]):
            expected = f"Basic {base64.b64encode(secret.encode()).decode()}"
            if self.headers.get("Authorization") != expected:
                return self._send(401, b"", **{"WWW-Authenticate": 'Basic realm="index"'})
        fault = server.faults[path].pop(0) if server.faults[path] else ""
        file = server.root / path
        file = next(iter(file.glob("index.*"))) if any(file.glob("index.*")) else file
        if isinstance(fault, int) or not file.is_file():
            return self._send(fault or 404, b"")
        if fault.startswith("http"):
            return self._send(302, b"", Location=fault)
        content = file.read_bytes()
        if fault == "corrupt":
            content = content[:-1] + bytes([content[-1] ^ 1])
        types = {".json": "application/vnd.pypi.simple.v1+json", ".html": "text/html"}
        headers = {"Content-Type": types.get(file.suffix, "application/octet-stream")}
        status = 200
        asked = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        if asked and server.honours_ranges:
            start, last = int(asked[1]), int(asked[2] or len(content) - 1)
            if start >= len(content):
                return self._send(416, b"")
            headers["Content-Range"] = f"bytes {start}-{last}/{len(content)}"
            status, content = 206, content[start : last + 1]
        self._send(status, content, **headers)
        return content[: len(content) // 2] if fault == "cut" else content

    def _send(self, status, content, **headers):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(content)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        return content
