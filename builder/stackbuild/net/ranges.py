"""Reads a remote file with range requests, so that a zip's index needs no full download."""

from __future__ import annotations

import io
from typing import IO, Any

import requests

from stackbuild.net.http import FetchFailed, Http

_BLOCK_BYTES = 256 << 10


class _RemoteFile(io.RawIOBase):
    def __init__(self, http: Http, url: str, size: int) -> None:
        self._http = http
        self._url = url
        self._size = size
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, (0, self._position, self._size)[whence] + offset)
        return self._position

    def readinto(self, buffer: Any) -> int:
        start, end = self._position, min(self._position + len(buffer), self._size)
        if start >= end:
            return 0
        span = f"{start}-{end - 1}"

        def take(response: requests.Response) -> bytes:
            is_part = response.headers.get("Content-Range") == f"bytes {span}/{self._size}"
            if response.status_code != 206 or not is_part or len(response.content) != end - start:
                raise FetchFailed(self._url, "the server does not support range requests")
            return response.content

        headers = {"Range": f"bytes={span}", "Accept-Encoding": "identity"}
        buffer[: end - start] = self._http.request(self._url, take, headers=lambda: headers)
        self._position = end
        return end - start


def open_remote(http: Http, url: str, size: int) -> IO[bytes]:
    """Open `url` as a seekable file of `size` bytes.

    Reading raises `FetchFailed` if the server does not support range requests.
    """
    return io.BufferedReader(_RemoteFile(http, url, size), _BLOCK_BYTES)
