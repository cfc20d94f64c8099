"""Downloads files that have no published hash, so that they can be locked."""

from __future__ import annotations

import hashlib
from urllib.parse import unquote

import requests

from stackbuild.fileio import CHUNK
from stackbuild.net.http import FetchFailed
from stackbuild.net.sources import headers_for
from stackbuild.workspace import Workspace


def is_web_page(start: bytes) -> bool:
    """Return whether a file starts like HTML or XML, which no wheel or installer does."""
    return start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<")


def download_and_hash(workspace: Workspace, url: str) -> tuple[str, int]:
    """Download `url` into the cache, and return its sha256 and size. Raises `FetchFailed`."""
    name = unquote(url.partition("#")[0].rpartition("/")[2])

    def save(response: requests.Response) -> tuple[str, int]:
        digest, size = hashlib.sha256(), 0
        with workspace.cache.scratch() as scratch, workspace.task(f"download {name}") as advance:
            with (scratch / "file").open("wb") as output:
                for chunk in response.iter_content(CHUNK):
                    if not size and is_web_page(chunk):
                        raise FetchFailed(url, "the server sent a web page instead of the file")
                    digest.update(chunk)
                    size += output.write(chunk)
                    advance(len(chunk))
            workspace.cache.add_blob(scratch / "file", digest.hexdigest())
        return digest.hexdigest(), size

    return workspace.http.request(url, save, headers=lambda: headers_for(url))
