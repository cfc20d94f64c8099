"""Fetches one commit of a git repository, with its submodules, as a reproducible archive."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from stackbuild.cache.source_archives import pack_checkout
from stackbuild.findings import Fault, StackbuildError, Unavailable, error
from stackbuild.net.pace import Pace, Stalled
from stackbuild.net.programs import run_paced
from stackbuild.project.checkout import DESCRIBE, version_described_as
from stackbuild.stack.git_url import GitUrl
from stackbuild.workspace import Workspace

# The user's own settings give git its credentials and mirrors. These keep them from changing files.
_SETTINGS = (
    *("core.autocrlf=false", "core.eol=lf", "core.symlinks=true", "core.fileMode=true"),
    *(f"core.attributesFile={os.devnull}", f"core.hooksPath={os.devnull}"),
)
_OWN_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY")
_NO_CREDENTIALS = re.compile(
    r"Authentication failed|could not read (Username|Password)|Permission denied|error: 40[13]"
)


@dataclass(frozen=True)
class Fetched:
    """A commit's archive in the cache. The file's name is its sha256."""

    path: Path
    commit: str
    # The version that follows from the last tag, if the history was fetched and has one.
    tagged_version: str | None


class _GitFailed(Exception):
    """git ended with an error, whose output is the argument."""


def fetch_commit(
    workspace: Workspace, repository: GitUrl, where: str = "", *, with_history: bool = False
) -> Fetched:
    """Store the archive of the repository's `ref`, or else of its default branch, in the cache."""
    if workspace.http.offline:
        fix = "build once without --offline, or copy a cache that has it"
        raise Unavailable(error("offline", f"{repository} is not in the cache", fix, where))
    with workspace.cache.scratch() as scratch, workspace.task(f"fetch {repository}"):
        try:
            with workspace.pacer.watch(repository.url) as pace:
                git = functools.partial(_git, pace, scratch)
                git("init", "--quiet", "--template=")
                git("remote", "add", "origin", repository.url)
                commit = _fetch(git, repository, where, with_history=with_history)
                git("checkout", "--quiet", commit)
                if (scratch / ".gitmodules").exists():
                    git("submodule", "--quiet", "update", "--init", "--recursive")
                described = git(*DESCRIBE, "--always") if with_history else ""
        except (_GitFailed, Stalled) as failure:
            raise _explain(repository, failure.args[0], where) from None
        path = pack_checkout(workspace.cache, scratch, repository.subdirectory)
    return Fetched(path, commit, version_described_as(described))


def _fetch(git: Callable[..., str], repository: GitUrl, where: str, *, with_history: bool) -> str:
    """Fetch what is needed of the repository, and return the commit that its `ref` names."""
    ref = repository.ref or "HEAD"
    if not with_history:
        try:
            git("fetch", "--quiet", "--depth=1", "origin", ref)
            return git("rev-parse", "FETCH_HEAD^{commit}")
        except _GitFailed:
            # A short hash cannot be fetched, and not every server gives out a single commit.
            pass
    everything = ["+HEAD:refs/remotes/origin/HEAD"] if ref == "HEAD" else []
    everything += [f"+{ref}:{ref}"] if ref.startswith("refs/pull/") else []
    everything.append("+refs/heads/*:refs/remotes/origin/*")
    git("fetch", "--quiet", "--tags", "origin", *everything)
    for name in (f"origin/{ref.removeprefix('refs/heads/')}", ref):
        try:
            return git("rev-parse", "--verify", f"{name}^{{commit}}")
        except _GitFailed:
            continue
    message = f"{repository.url} has no branch, tag or commit {ref}"
    raise Fault(error("unresolvable", message, "correct what follows @ in its address", where))


def _git(pace: Pace, directory: Path, *arguments: str) -> str:
    env = {name: value for name, value in os.environ.items() if name not in _OWN_REPOSITORY}
    # For hosts on which `run_paced` cannot see a stall.
    env |= {"GIT_HTTP_LOW_SPEED_LIMIT": "1", "GIT_HTTP_LOW_SPEED_TIME": f"{pace.timeout + 10:.0f}"}
    env |= {"GIT_TERMINAL_PROMPT": "0", "GIT_LFS_SKIP_SMUDGE": "1", "LC_ALL": "C"}
    try:
        settings = (word for text in _SETTINGS for word in ("-c", text))
        result = run_paced(pace, ["git", *settings, *arguments], directory, env)
    except FileNotFoundError:
        message = "a package comes from a git repository, but git is not installed"
        raise Unavailable(error("git-failed", message, "install git")) from None
    if result.returncode:
        raise _GitFailed(result.stderr.strip())
    return result.stdout.strip()


def _explain(repository: GitUrl, output: str, where: str) -> StackbuildError:
    message = f"{repository.url} could not be fetched"
    fix = "check the address and the network; for a mirror, set git's url.<mirror>.insteadOf"
    if _NO_CREDENTIALS.search(output):
        message = f"{repository.url} needs credentials, or does not exist"
        fix = "make `git ls-remote` work for it without a prompt: use a credential helper, "
        fix += "~/.netrc or an SSH agent"
    detail = "\n".join(output.splitlines()[-6:])
    return Unavailable(error("git-failed", message, fix, where, detail))
