"""Places the files that the lock pins: those from a URL, and the models from Hugging Face."""

from __future__ import annotations

import hashlib
import posixpath
from collections.abc import Iterator

from stackbuild.copies.model import Copy, Item
from stackbuild.lockfile.locked_file import LockedFile, LockedModel
from stackbuild.oci.entries import Kind
from stackbuild.stack.file import StackFile
from stackbuild.stack.file_sections import DEFAULT_REVISION, FileCopy, name_in_url
from stackbuild.stack.model import Stack

_DEFAULT_HUB_CACHE = "/opt/huggingface"
# The variables from which huggingface_hub and its users take the cache's place, the newest first.
_CACHE_VARIABLES = ("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "TRANSFORMERS_CACHE")


def downloaded_copy(entry: FileCopy, file: LockedFile, where: str) -> Copy:
    """Return the copy of an entry of `files` that is a URL."""
    name = name_in_url(entry.source)
    target = entry.target + name if entry.target.endswith("/") else entry.target
    item = _item("", file, int(entry.mode or "644", 8))
    return Copy(target, name or file.name, (item,), False, where)


def models_env(stack: Stack) -> dict[str, str]:
    """Return the environment variables with which the models load by name, as they were locked."""
    if not stack.models:
        return {}
    # Online, the libraries would fetch a newer commit, or wait for a hub that they cannot reach.
    return {**dict.fromkeys(_CACHE_VARIABLES[:2], _hub_cache(stack)), "HF_HUB_OFFLINE": "1"}


def _hub_cache(stack: Stack) -> str:
    places = (posixpath.normpath(stack.env.get(name, "")) for name in _CACHE_VARIABLES)
    return next((place for place in places if place.startswith("/")), _DEFAULT_HUB_CACHE)


def model_copies(file: StackFile, models: tuple[LockedModel, ...]) -> Iterator[Copy]:
    """Yield the copies that lay out the models as huggingface_hub's cache does."""
    cache = _hub_cache(file.stack)
    has_default = {model.repo for model in models if model.revision == DEFAULT_REVISION}
    for index, (entry, model) in enumerate(zip(file.stack.models, models, strict=False)):
        where, home = file.where("models", index), f"models--{model.repo.replace('/', '--')}"
        snapshot = f"{home}/snapshots/{model.commit}"
        revisions = {model.revision} - {model.commit}
        if model.repo not in has_default:
            # A program that names no revision gets the one that the stack pins.
            revisions.add(DEFAULT_REVISION)
        items = [_text(f"{home}/refs/{name}", model.commit) for name in sorted(revisions)]
        items += [_item(f"{snapshot}/{one.file}", one, 0o644) for one in model.files]
        yield Copy(cache, model.repo, tuple(items), True, where)
        if entry.target:
            directory, link = posixpath.split(entry.target.rstrip("/"))
            item = Item(link, b"", Kind.SYMLINK, 0o777, content=f"{cache}/{snapshot}")
            yield Copy(directory, model.repo, (item,), True, where)


def _text(relative: str, text: str) -> Item:
    content = text.encode()
    digest = hashlib.sha256(content).hexdigest()
    return Item(relative, content, Kind.FILE, 0o644, len(content), digest)


def _item(relative: str, file: LockedFile, mode: int) -> Item:
    return Item(relative, file, Kind.FILE, mode, file.size or 0, file.sha256)
