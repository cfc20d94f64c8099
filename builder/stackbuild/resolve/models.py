"""Locks a stack's models: the commit of each repository, and the hash of each of its files."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from packaging.utils import canonicalize_name

from stackbuild.fetch.downloads import CONNECTIONS
from stackbuild.fetch.unhashed import download_and_hash
from stackbuild.fileio import human_size
from stackbuild.findings import BadInput, Finding, Unavailable, error, note, warning
from stackbuild.lockfile.locked_file import LockedFile, LockedModel
from stackbuild.net import hub
from stackbuild.net.http import FetchFailed, NotFound, Refused
from stackbuild.resolve.previous import PreviousLock
from stackbuild.stack.file import StackFile
from stackbuild.stack.file_sections import HubModel, is_safe_path
from stackbuild.workspace import Workspace

if TYPE_CHECKING:
    from huggingface_hub.hf_api import RepoSibling

_WEIGHT_FORMATS = ("safetensors", "bin", "h5", "msgpack", "ot", "onnx", "tflite", "gguf", "pth")
_LEAST_WEIGHTS_BYTES = 1 << 20


def lock_models(
    workspace: Workspace, file: StackFile, previous: PreviousLock
) -> tuple[tuple[LockedModel, ...], list[Finding]]:
    """Return the stack's models. Each keeps its earlier commit, unless it is to be updated."""
    earlier = next((part.models or () for part in previous.platforms.values()), ())
    kept = [
        model
        for model in earlier
        if not previous.updates_all and canonicalize_name(model.repo) not in previous.to_update
    ]
    if "models" not in previous.changed and len(kept) == len(file.stack.models):
        return tuple(kept), []
    commits = {(model.repo, model.revision): model.commit for model in kept}
    known = {(one.name, one.version, one.file): one for model in earlier for one in model.files}
    models, findings = [], []
    for index, entry in enumerate(file.stack.models):
        where = file.where("models", index)
        revision = commits.get((entry.repo, entry.revision), entry.revision)
        try:
            model, found = _lock(workspace, entry, revision, known, where)
        except FetchFailed as failure:
            is_answer = isinstance(failure, Refused | NotFound)
            fix = (
                hub.ACCESS_FIX if is_answer else "check the network, or set HF_ENDPOINT to a mirror"
            )
            message = f"the model {entry.repo} could not be read"
            finding = error("download-failed", message, fix, where, str(failure))
            raise Unavailable(finding) from failure
        models.append(model)
        findings += found
    return tuple(models), findings


def _lock(
    workspace: Workspace,
    entry: HubModel,
    revision: str,
    known: Mapping[tuple[str, str, str], LockedFile],
    where: str,
) -> tuple[LockedModel, list[Finding]]:
    commit, listed = _listing(workspace, entry.repo, revision)
    name = entry.repo.replace("/", "--")

    def locked(one: RepoSibling) -> LockedFile:
        if earlier := known.get((name, commit, one.rfilename)):
            return earlier
        # The hub lists the hashes of large files only, and hides those of a gated model.
        if one.lfs and re.fullmatch(r"[0-9a-f]{64}", one.lfs.sha256):
            sha256, size = one.lfs.sha256, one.lfs.size
        else:
            url = hub.file_url(entry.repo, commit, one.rfilename)
            sha256, size = hub.with_access(
                lambda headers: download_and_hash(workspace, url, headers, may_be_markup=True)
            )
        return LockedFile(
            name=name,
            version=commit,
            source="huggingface",
            file=one.rfilename,
            sha256=sha256,
            size=size,
        )

    chosen = _matching(listed, entry.include, entry.exclude)
    if not chosen:
        names = ", ".join(one.rfilename for one in listed[:20])
        message, fix = f"no file of {entry.repo} is selected", "check `include` and `exclude`"
        raise BadInput(error("nothing-copied", message, fix, where, f"It has: {names}"))
    files = tuple(workspace.map(locked, chosen, CONNECTIONS))
    model = LockedModel(repo=entry.repo, revision=entry.revision, commit=commit, files=files)
    return model, [*_unused_patterns(entry, listed, where), *_several_formats(entry, model, where)]


def _listing(workspace: Workspace, repo: str, revision: str) -> tuple[str, list[RepoSibling]]:
    """Return the revision's commit, and its files in the order of their paths."""
    from huggingface_hub import ModelInfo

    url = hub.listing_url(repo, revision)
    with workspace.task(f"list {repo}"):
        content = hub.with_access(
            lambda headers: workspace.http.request(
                url, lambda response: response.content, headers=lambda: headers
            )
        )
    try:
        listing = json.loads(content)
        info = ModelInfo(id=repo, sha=listing["sha"], siblings=listing["siblings"])  # type: ignore[no-untyped-call]
        files = sorted(info.siblings or (), key=lambda one: one.rfilename)
        is_commit = re.fullmatch(r"[0-9a-f]{40}", info.sha or "")
        if not is_commit or not all(is_safe_path(one.rfilename) for one in files):
            raise ValueError
    except (ValueError, LookupError, TypeError) as cause:
        raise FetchFailed(url, "the answer is not a valid listing of a model") from cause
    return str(info.sha), files


def _matching(
    files: list[RepoSibling], include: tuple[str, ...], exclude: tuple[str, ...] = ()
) -> list[RepoSibling]:
    from huggingface_hub.utils import filter_repo_objects  # type: ignore[attr-defined]

    return list(
        filter_repo_objects(
            files,
            allow_patterns=list(include) or None,
            ignore_patterns=list(exclude),
            key=lambda one: one.rfilename,
        )
    )


def _unused_patterns(entry: HubModel, listed: list[RepoSibling], where: str) -> Iterator[Finding]:
    for pattern in (*entry.include, *entry.exclude):
        if not _matching(listed, (pattern,)):
            message = f"the pattern {pattern!r} matches no file of {entry.repo}"
            fix = "remove it, or write a shell pattern of the whole path, such as onnx/*"
            yield warning("unused-exclude", message, fix, where)


def _several_formats(entry: HubModel, model: LockedModel, where: str) -> Iterator[Finding]:
    sizes: dict[str, int] = {}
    for file in model.files:
        suffix = file.file.rpartition(".")[2]
        if suffix in _WEIGHT_FORMATS and (file.size or 0) >= _LEAST_WEIGHTS_BYTES:
            sizes[suffix] = sizes.get(suffix, 0) + (file.size or 0)
    if len(sizes) > 1 and not (entry.include or entry.exclude):
        formats = ", ".join(f"*.{suffix} ({human_size(size)})" for suffix, size in sizes.items())
        message = f"{entry.repo} has weights in several formats, and the image gets all: {formats}"
        fix = f"write {{repo: {entry.repo}, exclude: [...]}} with those that you do not load"
        yield note("several-formats", message, fix, where)
