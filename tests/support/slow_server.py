"""A server on loopback that stalls, trickles, or relays to a real one at a limited rate."""

import socket
import socketserver
import threading
from contextlib import suppress

_OK = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n"
_BODY = b"Content-Length: 9000000\r\n\r\n"
# What is sent at once, and whether single bytes follow.
FAULTS = {
    "silence": (b"", False),
    "trickled headers": (_OK + b"X-Padding: ", True),
    "stalled body": (_OK + _BODY + b" " * 100_000, False),
    "trickled body": (_OK + _BODY, True),
    "trickled body without a length": (_OK + b"\r\n", True),
}


class SlowServer(socketserver.ThreadingTCPServer):
    """Answers each request that contains `only` with `fault`, and relays the others to `upstream`.

    It moves one byte of a trickle, or `step` bytes of the relay, every `pause` seconds.
    """

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, fault=None, upstream=None, only=b"", pause=0.02, step=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        # A small buffer, so that a sender sees how slowly it is read.
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 8192)
        self.fault, self.upstream, self.only = fault, upstream, only
        self.pause, self.step = pause, step
        self.host = f"127.0.0.1:{self.server_address[1]}"
        self.url = f"http://{self.host}"
        self.held = []
        self.ended = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *details):
        self.ended.set()
        self.shutdown()
        self.server_close()


class _Handler(socketserver.BaseRequestHandler):
    def handle(self):
        server, data = self.server, self.request.recv(4096)
        if data.startswith(b"\x16"):
            # A TLS ClientHello.
            return
        with suppress(OSError), socket.socket() as upstream:
            if server.upstream:
                upstream.connect(("127.0.0.1", int(server.upstream.rpartition(":")[2])))
                threading.Thread(target=self._relay_answers, args=(upstream,), daemon=True).start()
            while data:
                if server.fault and server.only in data:
                    server.held.append(data)
                    self._hold(*FAULTS[server.fault])
                    return
                upstream.sendall(data)
                data = self._read(self.request)

    def _hold(self, start, trickles):
        self.request.sendall(start)
        while not self.server.ended.wait(self.server.pause):
            if trickles:
                self.request.sendall(b"x")

    def _relay_answers(self, upstream):
        with suppress(OSError):
            while data := self._read(upstream):
                self.request.sendall(data)
            self.request.shutdown(socket.SHUT_WR)

    def _read(self, source):
        step = self.server.step
        data = source.recv(step or 1 << 16)
        if step:
            self.server.ended.wait(self.server.pause * len(data) / step)
        return data
