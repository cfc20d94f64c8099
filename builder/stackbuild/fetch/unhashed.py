"""Downloads files that have no published hash, so that they can be locked."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping

import requests

from stackbuild.fileio import CHUNK
from stackbuild.net.http import FetchFailed
from stackbuild.net.sources import headers_for
from stackbuild.stack.file_sections import name_in_url
from stackbuild.workspace import Workspace


def is_web_page(start: bytes) -> bool:
    """Return whether a file starts like HTML or XML, which no wheel or installer does."""
    return start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<")


def download_and_hash(
    workspace: Workspace,
    url: str,
    headers: Mapping[str, str] | None = None,
    *,
    may_be_markup: bool = False,
) -> tuple[str, int]:
    """Download `url` into the cache, and return its sha256 and size. Raises `FetchFailed`.

    A web page in place of the file is refused. With `may_be_markup`, the file itself may start
    with "<", and only the server's word that it is HTML counts.
    """
    name = name_in_url(url)
    is_page_wanted = name.lower().endswith((".html", ".htm"))

    def save(response: requests.Response) -> tuple[str, int]:
        digest, size = hashlib.sha256(), 0
        is_html = response.headers.get("Content-Type", "").startswith("text/html")
        may_be_page = (is_html and not is_page_wanted) or not may_be_markup
        with workspace.cache.scratch() as scratch, workspace.task(f"download {name}") as advance:
            with (scratch / "file").open("wb") as output:
                for chunk in response.iter_content(CHUNK):
                    if not size and may_be_page and is_web_page(chunk):
                        raise FetchFailed(url, "the server sent a web page instead of the file")
                    digest.update(chunk)
                    size += output.write(chunk)
                    advance(len(chunk))
            workspace.cache.add_blob(scratch / "file", digest.hexdigest())
        return digest.hexdigest(), size

    # A file that is served compressed must be locked as `Transfer` later receives it.
    sent = {**headers_for(url), **(headers or {}), "Accept-Encoding": "identity"}
    return workspace.http.request(url, save, headers=lambda: sent)
