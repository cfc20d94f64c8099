"""Writing and opening bundles.

The tests compare build ids, which cover everything that an image's digest depends on.
"""

import json
import os
import tarfile
from io import BytesIO
from pathlib import Path

import pytest
from click.testing import CliRunner

from stackbuild import resources
from stackbuild.bundle import plans as bundled
from stackbuild.bundle import reader as bundles
from stackbuild.bundle.format import MANIFEST, MANIFEST_HASH
from stackbuild.bundle.reader import is_bundle, opened_stack
from stackbuild.check.checked import check_stack
from stackbuild.check.needs import wanted_by
from stackbuild.cli.main import cli
from stackbuild.commands.bundle import bundle_stack
from stackbuild.fileio import remove_tree
from stackbuild.findings import BadInput, Fault, Unavailable
from stackbuild.lockfile.model import read_lock
from stackbuild.lookup.plans import plans_for
from stackbuild.runtime import bubblewrap
from stackbuild.settings import Settings
from stackbuild.workspace import open_workspace
from tests.support.archives import make_wheel, sha256
from tests.support.commands import codes, report, write_stack
from tests.support.hub import publish


@pytest.fixture(autouse=True)
def sources(mirror, tmp_path, monkeypatch):
    """Add what the mirror lacks: a bubblewrap for each host, and the conda package itself."""
    lock = {"snapshot": "2026-07-12"}
    for arch in ("amd64", "arm64"):
        file = f"pool/bubblewrap_1_{arch}.deb"
        mirror.server.put(f"debian/{file}", arch.encode())
        entry = {"name": "bubblewrap", "version": "1", "source": "debian", "file": file}
        lock[arch] = [{**entry, "sha256": sha256(arch.encode())}]
    monkeypatch.setattr(bubblewrap, "LOCK", put(tmp_path / "bubblewrap.json", json.dumps(lock)))
    put(f"cache/blobs/{sha256(b'python-3.9.1-0.conda')}", "python-3.9.1-0.conda")
    return mirror


@pytest.fixture
def offline_host(tmp_path):
    """Yield the workspace of another machine, with an empty cache and no network."""
    with open_workspace(Settings(cache=tmp_path / "offline_host"), offline=True) as workspace:
        yield workspace


@pytest.fixture
def bundle():
    put("app/train.py", "print('training')")
    return bundle_stack(write_stack(files=[{"from": "app", "to": "/app"}])).path


def put(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def planned(workspace, stack, platform=None, accept_eula=False):
    return plans_for(workspace, [stack], platform, locked=True, accept_eula=accept_eula)


def rewritten(path, change=lambda manifest: None, extra=()):
    """Copy a bundle with a changed but correctly hashed manifest, and with extra members."""
    with tarfile.open(path) as tar:
        members = [(m, tar.extractfile(m).read() if m.isfile() else b"") for m in tar]
    manifest = json.loads(members[0][1])
    change(manifest)
    text = json.dumps(manifest).encode()
    new = {MANIFEST: text, MANIFEST_HASH: f"{sha256(text)}\n".encode()}
    with tarfile.open("changed.bundle", "w", format=tarfile.GNU_FORMAT) as tar:
        for member, content in (*members, *((member, b"") for member in extra)):
            content = new.get(member.name, content)
            member.size = len(content)
            tar.addfile(member, BytesIO(content))
    return Path("changed.bundle")


def test_every_kind_of_input_gives_the_same_plan_elsewhere(
    sources, workspace, offline_host, tmp_path, monkeypatch
):
    monkeypatch.setattr(resources, "STACKS", tmp_path / "home/shipped")
    write_stack("home/shipped/start.yaml", security_updates=False, user="trainer")
    for name in ("setuptools", "wheel"):
        sources.add_wheel(name, "1")
    wheel, content = make_wheel("extra", "1.0")
    put(f"home/wheels/{wheel}", content)
    put("home/mine/pyproject.toml", '[project]\nname = "mine"\nversion = "1"\n')
    put("home/facts.yaml", "{}")
    put("home/team/tool", "#!/bin/sh").chmod(0o700)
    put("home/team/link-target", "followed")
    Path("home/team/link").symlink_to("link-target")
    put("home/project/.git/config", "password")
    put("home/project/token.secret", "password")
    put(os.fsdecode(b"home/project/data/\xff" + b"long" * 40), "odd")
    Path("home/project/empty").mkdir()
    Path("home/project/dangling").symlink_to("/nowhere")
    write_stack(
        "home/team/parent.yaml",
        extends="start",
        files=[{"from": "tool", "to": "/bin/"}, {"from": "link", "to": "/opt/", "mode": "600"}],
    )
    stack = write_stack(
        "home/project/mine.yaml",
        extends="../team/parent.yaml",
        platforms=["amd64"],
        packages={"pip": [str(tmp_path / "home/wheels" / wheel), "../mine"]},
        facts=[str(tmp_path / "home/facts.yaml")],
        files=[
            {"from": ".", "to": "/project", "exclude": ["*.secret"]},
            {"from": str(tmp_path / "home/team"), "to": "/team"},
        ],
        env={"TEXT": "no\n'1.10' # é", "NUMBER": "1.10", "WORD": "null"},
    )
    path = bundle_stack(stack).path
    [original], _ = planned(workspace, stack)
    remove_tree("home")

    [plan], findings = planned(offline_host, path)
    assert plan.build_id == original.build_id
    assert (plan.settings, plan.steps[-1].files) == (original.settings, original.steps[-1].files)
    assert "bundle-version" not in [finding.code for finding in findings]
    assert {"extra", "mine"} <= {file.name for file in plan.lock.files if file.source == "local"}
    for wanted in (*(file.sha256 for file in plan.lock.files), sha256(b"amd64"), sha256(b"arm64")):
        assert offline_host.cache.checked_blob(wanted)
    assert b"password" not in path.read_bytes()
    assert bundle_stack(path, Path("again.bundle")).sha256 == sha256(path.read_bytes())


def test_the_bytes_do_not_depend_on_the_machine(bundle, sources, tmp_path):
    content = bundle.read_bytes()
    assert str(tmp_path).encode() not in content and sources.server.url.encode() not in content
    Path("moved").mkdir()
    for name in ("app", "stack.yaml", "stack.lock"):
        Path(name).rename(f"moved/{name}")
    os.utime("moved/app/train.py", (1, 1))
    os.chmod("moved/app/train.py", 0o600)
    again = bundle_stack("moved/stack.yaml", Path("again"), offline=True, locked=True)
    assert (again.size, again.sha256) == (len(content), sha256(content))


def test_a_bundle_is_recognised_by_its_content(bundle, offline_host):
    with tarfile.open("other.bundle", "w") as tar:
        tar.add("stack.yaml")
    os.mkfifo("pipe")
    for other in ("other.bundle", "stack.yaml", "app", "pipe", "mindspore-2.0-cpu", "n" * 300):
        assert not is_bundle(Path(other))
        assert opened_stack(offline_host, other) == other
    unpacked = opened_stack(offline_host, bundle.rename("renamed.yaml"))
    assert unpacked.is_relative_to(offline_host.cache.root)
    assert check_stack(unpacked).file.stack.name == "stack"


def test_it_is_unpacked_once_and_again_if_the_cache_is_damaged(bundle, offline_host, monkeypatch):
    directory = opened_stack(offline_host, bundle).parent
    with monkeypatch.context() as patch:
        patch.delattr(bundles, "_unpack")
        assert opened_stack(offline_host, bundle).parent == directory
    script, blob = (
        directory / "inputs/files-0/app/train.py",
        offline_host.cache.blob_path(sha256(b"amd64")),
    )
    for path in (script, blob):
        content = path.read_bytes()
        path.write_text("damaged")
        opened_stack(offline_host, bundle)
        assert path.read_bytes() == content


def test_a_truncated_or_damaged_bundle_is_refused(bundle, offline_host):
    content = bundle.read_bytes()
    opened_stack(offline_host, bundle)
    with tarfile.open(bundle) as tar:
        members = [member for member in tar if member.isfile()]
    for member in members:
        cuts = (member.offset + 100, member.offset_data, member.offset_data + member.size - 1)
        variants = [content[:cut] for cut in cuts]
        for at in (member.offset + 130, member.offset_data + member.size // 2):
            variants.append(content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :])
        for variant in variants:
            with pytest.raises(BadInput, match=r"bad-archive\] the bundle bad.bundle cannot be"):
                opened_stack(offline_host, put("bad.bundle", variant))
            os.unlink("bad.bundle")
    assert all(offline_host.cache.checked_blob(name) for name in os.listdir("offline_host/blobs"))
    put("cut.bundle", content[: len(content) // 2])
    assert codes(report("build", "cut.bundle", status=2)) == ["bad-archive"]


@pytest.mark.parametrize(
    ("name", "link"),
    [
        ("../../../../escaped", None),
        ("inputs/files-0/app/a/b", None),
        ("inputs/files-1/other", "/etc"),
        ("stack.yml", "../../../../escaped"),
    ],
)
def test_a_member_cannot_lead_outside(bundle, offline_host, name, link):
    member = tarfile.TarInfo(name)
    if link:
        member.type, member.linkname = tarfile.SYMTYPE, link
    listed = {name: f"link:{link}" if link else f"sha256:{sha256(b'')}"}
    for change in (lambda manifest: manifest["members"].update(listed), lambda manifest: None):
        with pytest.raises(BadInput, match="bad-archive"):
            opened_stack(offline_host, rewritten(bundle, change, [member]))
    assert not list(Path().rglob("escaped")) and not os.listdir("offline_host/bundles")


def test_other_releases(bundle, offline_host, monkeypatch):
    with pytest.raises(BadInput, match=r"has format 2.*\n.*upgrade stackbuild"):
        planned(
            offline_host, rewritten(bundle, lambda manifest: manifest.update(format=2, new=True))
        )
    other_code = {"linux/amd64": "0" * 64, "linux/arm64": "0" * 64}
    _, [found] = planned(offline_host, rewritten(bundle, lambda m: m.update(platforms=other_code)))
    assert (found.code, found.severity) == ("bundle-version", "warning")
    monkeypatch.setattr(bundled, "__version__", "99.0")
    _, [found] = planned(offline_host, bundle)
    assert found.code == "bundle-version" and "this is 99.0" in found.message


def test_platforms(offline_host):
    stack = write_stack(platforms=["amd64", "arm64"])
    one = bundle_stack(stack, Path("one"), platform="arm64").path
    for wanted in (None, "all"):
        assert [str(plan.platform) for plan in planned(offline_host, one, wanted)[0]] == [
            "linux/arm64"
        ]
    with pytest.raises(BadInput, match="has the files for linux/arm64, not for linux/amd64"):
        planned(offline_host, one, "amd64")
    files = {file.sha256 for file in read_lock(Path("stack.lock")).platforms["linux/amd64"].files}
    assert not all(map(offline_host.cache.has_blob, files))
    assert len(planned(offline_host, bundle_stack(stack, platform="all").path, "all")[0]) == 2
    assert all(map(offline_host.cache.has_blob, files))


def test_cann_needs_the_licence_to_bundle_and_to_build(sources, offline_host):
    put("cann/toolkit.run", "an installer")
    ascend = {"kernels": False, "installers": {"toolkit": "cann/toolkit.run"}}
    checked = check_stack(write_stack("npu.yaml", base="debian:11", ascend=ascend))
    wanted = wanted_by(checked)
    for name in wanted.pip[1:]:
        sources.add_wheel(name, "1")
    for name in wanted.apt:
        sources.add_deb(name, "1", suite="bullseye")
    with pytest.raises(Unavailable, match="eula"):
        bundle_stack("npu.yaml")
    questions = []
    result = bundle_stack("npu.yaml", accept_eula=lambda terms: not questions.append(terms))
    assert "cann-licence" in codes(result) and len(questions) == 1
    with pytest.raises(Unavailable, match="eula"):
        planned(offline_host, result.path)
    [plan], _ = planned(offline_host, result.path, accept_eula=True)
    assert offline_host.cache.checked_blob(plan.lock.cann[0].sha256).read_text() == "an installer"


def test_a_failure_replaces_nothing(bundle):
    content = bundle.read_bytes()
    for output in ("app", "app/train.py", "stack.yaml", "stack.lock"):
        with pytest.raises(BadInput, match="--output"):
            bundle_stack("stack.yaml", Path(output))
    with pytest.raises(Fault, match="lock-missing"):
        bundle_stack(write_stack("new.yaml"), bundle, locked=True)
    os.unlink(f"cache/blobs/{sha256(b'arm64')}")
    with pytest.raises(Unavailable, match="is not in the cache"):
        bundle_stack("stack.yaml", offline=True)
    assert bundle.read_bytes() == content


def test_the_command():
    result = CliRunner().invoke(cli, ["bundle", str(write_stack(name="mine")), "--json"])
    data = json.loads(result.stdout)
    assert (result.exit_code, data["bundle"], codes(data)) == (0, "mine.bundle", ["locked"])
    assert data["sha256"] == sha256(Path("mine.bundle").read_bytes())


def test_a_bundle_holds_models_and_downloaded_files(sources, workspace, offline_host, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", sources.server.url)
    publish(sources.server, "team/tiny", {"model.bin": b"weights"})
    put("app/a.py", "")
    put("app/.gitignore", "*.log")
    put("app/a.log", "")
    files = [
        {"from": sources.server.put("labels.txt", b"cat"), "to": "/data/"},
        {"from": "app", "to": "/app", "ignore": "app/.gitignore", "exclude": [".*"]},
    ]
    stack = write_stack(files=files, models=["team/tiny"])
    [plan], findings = planned(offline_host, bundle_stack(stack).path)
    assert plan.build_id == planned(workspace, stack)[0][0].build_id
    assert "unused-exclude" not in [finding.code for finding in findings]
    assert all(offline_host.cache.checked_blob(sha256(one)) for one in (b"weights", b"cat"))


def test_a_bundle_of_a_release_that_accepted_a_secret_still_opens(offline_host, monkeypatch):
    put("app/.netrc", "machine a.example login me password q7Lm2Zr9")
    stack = write_stack(files=[{"from": "app", "to": "/app"}])
    with monkeypatch.context() as patch:
        patch.setattr("stackbuild.bundle.writer.__version__", "0.3.0")
        patch.setattr("stackbuild.lookup.plans.content_findings", lambda file, copies: [])
        path = bundle_stack(stack).path
    [plan], findings = planned(offline_host, path)
    assert [one.severity for one in findings if one.code == "secret"] == ["note"]
    assert not any("waive" in label for label in plan.settings.labels)
