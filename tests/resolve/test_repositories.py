"""Packages from git repositories, which are served on loopback."""

import json
import tarfile
from pathlib import Path

import pytest
from packageurl import PackageURL

from stackbuild.api import BadInput, Fault, Unavailable, lock_stack
from stackbuild.fetch.downloads import Downloads
from stackbuild.images.metadata import BuildRecord, Records
from stackbuild.oci.image import assemble
from stackbuild.publish.sbom import sbom_of
from stackbuild.settings import Settings
from stackbuild.workspace import open_workspace
from tests.support.commands import write_stack
from tests.support.repositories import commit, git, package, serve


@pytest.fixture(autouse=True)
def build_tools(mirror):
    for name in ("setuptools", "wheel", "setuptools-scm", "helper"):
        mirror.add_wheel(name, "1")


def lock(*pip, update=False):
    result = lock_stack(
        write_stack(platforms=["amd64"], packages={"pip": list(pip)}), update=update
    )
    (part,) = result.lock.platforms.values()
    return {file.name: file for file in part.groups["pip"]}


def test_a_branch_is_locked_to_a_commit_that_moves_only_on_request(server):
    first = commit("tool", package("tool", requires=["helper"]))
    entry = f"tool @ git+{serve(server, 'tool')}@main"
    locked = lock(entry)
    assert (locked["tool"].commit, "helper" in locked) == (first, True)
    build = BuildRecord(build_id="id", stackbuild="1", platform="linux/amd64")
    records = Records({}, lock_stack("stack.yaml").lock, build)
    components = json.loads(sbom_of(assemble("amd64", [], settings={}), records))["components"]
    (purl,) = [PackageURL.from_string(one["purl"]) for one in components if one["name"] == "tool"]
    assert purl.qualifiers["vcs_url"] == f"git+{server.url}/tool.git@{first}"
    second = commit("tool", package("tool", "2.0"))
    serve(server, "tool")
    assert lock(entry, "pillow")["tool"] == locked["tool"]
    child = write_stack("child.yaml", extends="stack.yaml", framework="none")
    assert lock_stack(child).lock.platforms["linux/amd64"].archives == (locked["tool"],)
    updated = lock(entry, "pillow", update="tool")["tool"]
    assert (updated.commit, updated.version) == (second, "2.0")
    assert lock(f"git+{serve(server, 'tool')}@{first[:8]}")["tool"].sha256 == locked["tool"].sha256


def test_another_host_gets_the_same_archive_with_subdirectory_and_submodule(
    server, tmp_path, monkeypatch
):
    commit("kernels", {"a.h": "line\n"})
    commit("tool", {f"python/{name}": text for name, text in package("tool").items()})
    git("tool", "submodule", "add", serve(server, "kernels"), "python/kernels")
    commit("tool", {})
    archive = lock(f"git+{serve(server, 'tool')}#subdirectory=python&egg=tool")["tool"]
    Path("gitconfig").write_text("[core]\nautocrlf = true\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    with open_workspace(Settings(cache=tmp_path / "other")) as workspace:
        downloads = Downloads(workspace, tmp_path, "")
        with tarfile.open(downloads.get(archive)) as tar:
            assert tar.extractfile("source-python/python/kernels/a.h").read() == b"line\n"
            assert not [name for name in tar.getnames() if "/.git/" in f"{name}/"]
        with pytest.raises(Fault, match="hash-mismatch"):
            downloads.get(archive.model_copy(update={"sha256": "0" * 64}))


def test_ssh_goes_through_the_users_own_command(monkeypatch, tmp_path):
    head = commit("tool", package("tool"))
    Path("ssh").write_text('#!/bin/sh\nfor last; do :; done\nexec sh -c "$last"\n')
    Path("ssh").chmod(0o755)
    monkeypatch.setenv("GIT_SSH_COMMAND", str(tmp_path / "ssh"))
    assert lock(f"git+ssh://git@example.invalid{tmp_path}/tool")["tool"].commit == head


def test_a_version_from_tags_and_a_repository_that_another_requires(server):
    pyproject = (
        '[build-system]\nrequires = ["setuptools-scm"]\n'
        '[project]\nname = "inner"\ndynamic = ["version"]'
    )
    commit("inner", {"pyproject.toml": pyproject})
    git("inner", "tag", "v3.1")
    commit("tool", package("tool", requires=[f"inner @ git+{serve(server, 'inner')}"]))
    inner = lock(f"git+{serve(server, 'tool')}")["inner"]
    assert (inner.source, inner.version, inner.is_version_estimated) == ("git", "3.1", True)


def test_what_can_go_wrong(server):
    commit("tool", package("tool"))
    url = serve(server, "tool")
    with pytest.raises(Fault, match="has no branch, tag or commit v9"):
        lock(f"git+{url}@v9")
    with pytest.raises(BadInput, match="contains tool, not other"):
        lock(f"other @ git+{url}")
    with pytest.raises(BadInput, match="directory absent has no pyproject"):
        lock(f"git+{url}#subdirectory=absent")
    server.credentials["tool.git"] = "me:secret"
    with pytest.raises(Unavailable, match="needs credentials"):
        lock(f"git+{url}")
