"""For locking files whose hash nobody has told us."""

from __future__ import annotations

import hashlib
from urllib.parse import unquote

import requests

from stackbuild.fileio import CHUNK
from stackbuild.net.http import FetchFailed
from stackbuild.net.sources import headers_for
from stackbuild.workspace import Workspace


def is_web_page(start: bytes) -> bool:
    """No wheel or installer starts as HTML or XML does."""
    return start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<")


def download_and_hash(workspace: Workspace, url: str) -> tuple[str, int]:
    """Download into the cache, and give the sha256 and the size. Raises `FetchFailed`."""
    name = unquote(url.partition("#")[0].rpartition("/")[2])

    def save(response: requests.Response) -> tuple[str, int]:
        digest, size = hashlib.sha256(), 0
        with workspace.cache.scratch() as scratch, workspace.task(f"download {name}") as advance:
            with (scratch / "file").open("wb") as output:
                for chunk in response.iter_content(CHUNK):
                    if not size and is_web_page(chunk):
                        raise FetchFailed(url, "it answers with a web page, not with the file")
                    digest.update(chunk)
                    size += output.write(chunk)
                    advance(len(chunk))
            workspace.cache.add_blob(scratch / "file", digest.hexdigest())
        return digest.hexdigest(), size

    return workspace.http.request(url, save, headers=lambda: headers_for(url))
