"""Addresses the Hugging Face hub or its mirror, with the settings of huggingface_hub.

The requests themselves go through `Http`, for its retries, time limits and certificates.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import TypeVar
from urllib.parse import quote

from stackbuild.net.http import NotFound, Refused

ACCESS_FIX = (
    "check the name and the revision; for a gated or private model, accept its terms on the hub "
    "and set HF_TOKEN; for a mirror, set HF_ENDPOINT"
)

T = TypeVar("T")


def _endpoint() -> str:
    # huggingface_hub is slow to load, and reads the variable only once.
    from huggingface_hub import constants

    return (os.environ.get("HF_ENDPOINT") or constants.ENDPOINT).rstrip("/")


def listing_url(repo: str, revision: str) -> str:
    """Return the URL that gives a revision's commit, and its files with their hashes."""
    return f"{_endpoint()}/api/models/{repo}/revision/{quote(revision, safe='')}?blobs=true"


def file_url(repo: str, commit: str, path: str) -> str:
    """Return the URL of one file of a model."""
    return f"{_endpoint()}/{repo}/resolve/{commit}/{quote(path)}"


def with_access(request: Callable[[dict[str, str]], T]) -> T:
    """Call `request` with no headers, and again with the user's token if that is refused.

    A mirror therefore never sees the token for a public model.
    """
    try:
        return request({})
    except (Refused, NotFound):
        from huggingface_hub import get_token

        if not (token := get_token()):
            raise
        return request({"Authorization": f"Bearer {token}"})
