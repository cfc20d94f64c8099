"""Locking a stack against a mock mirror, and reading lock files."""

import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stackbuild import resources
from stackbuild.api import BadInput, Fault, Unavailable, lock_stack
from stackbuild.lockfile.model import parse_lock
from tests.support.archives import make_wheel
from tests.support.commands import codes, report, stackbuild, write_stack

SHIPPED_LOCKS = sorted(resources.STACKS.glob("*.lock"))


def lock(update=False, **keys):
    return lock_stack(write_stack(**{"platforms": ["amd64"], **keys}), update=update)


def versions(result, platform="linux/amd64"):
    part = result.lock.platforms[platform]
    return {f.name: f.version for f in (*part.debian.packages, *part.conda, *part.wheels)}


def refusal(kind, **keys):
    with pytest.raises(kind) as failure:
        lock(**keys)
    assert not Path("stack.lock").exists()
    return failure.value.findings[-1]


def test_each_platform_gets_its_own_files(mirror):
    platforms = lock(platforms=["linux/arm64", "x86_64"]).lock.platforms
    assert [part.wheels[0].file for part in platforms.values()] == [
        "mindspore-2.0.0-cp39-cp39-manylinux1_x86_64.whl",
        "mindspore-2.0.0-cp39-none-any.whl",
    ]
    assert platforms["linux/arm64"].python.file == "linux-aarch64/python-3.9.1-0.conda"


def test_the_any_wheel_of_mindspore_never_goes_to_amd64(mirror):
    mirror.add_wheel("mindspore", "2.1.0rc9", tag="cp39-none-any")
    assert refusal(Fault, framework={"name": "mindspore", "version": "2.1.0rc9"}).code == "no-wheel"


def test_undeclared_dependencies_are_applied(mirror):
    locked = versions(lock())
    assert (locked["pillow"], locked["libgomp1"]) == ("9.5.0", "1")


def test_a_lock_is_the_same_from_any_mirror(mirror, monkeypatch):
    first = lock().path.read_bytes()
    Path("stack.lock").unlink()
    monkeypatch.setenv("STACKBUILD_PIP_INDEX", mirror.publish_bare_index())
    monkeypatch.setenv("STACKBUILD_DEBIAN_MIRROR", str(mirror.server.root / "debian"))
    monkeypatch.setenv("STACKBUILD_CONDA_CHANNEL", str(mirror.server.root / "conda-forge"))
    assert lock().path.read_bytes() == first
    assert b"://" not in first


def test_as_of_includes_its_day(mirror):
    for version, day in (("1", "2023-09-27"), ("2", "2023-09-28"), ("3", "2023-09-29")):
        mirror.add_wheel("tool", version, uploaded=day)
    assert versions(lock(packages={"pip": ["tool"]}, as_of="2023-09-28"))["tool"] == "2"
    assert versions(lock(packages={"pip": ["tool"]}, as_of="2023-10-01"))["tool"] == "3"


def test_as_of_is_relaxed_for_a_package_that_had_no_wheel_yet(mirror):
    mirror.add_file("tool", "tool-1.tar.gz", b"source")
    mirror.add_wheel("tool", "2", uploaded="2024-06-18")
    mirror.add_wheel("tool", "3", uploaded="2025-01-01")
    result = lock(packages={"pip": ["tool"]}, as_of="2023-09-28")
    assert (versions(result)["tool"], codes(result)) == ("2", ["newer-than-as-of"])


def test_a_failure_names_the_line_that_caused_it(mirror):
    def line(**keys):
        finding = refusal(Fault, **keys)
        return Path("stack.yaml").read_text().splitlines()[int(finding.where.split(":")[1]) - 1]

    assert line(packages={"pip": ["pillow", "pandsa"]}) == "  - pandsa"
    assert line(as_of="2020-01-01").startswith("as_of")


def test_as_of_with_an_index_that_has_no_dates(mirror, monkeypatch):
    monkeypatch.setenv("STACKBUILD_PIP_INDEX", mirror.publish_bare_index())
    assert refusal(Unavailable, as_of="2023-09-28").code == "bad-index"


def test_old_pins_are_kept_until_an_update(mirror):
    mirror.add_deb("libgomp1", "2", suite="bookworm-security")
    lock()
    mirror.add_wheel("pip", "24.0")
    mirror.add_wheel("pillow", "9.6.0")
    mirror.add_conda("python", "3.9.2")
    mirror.add_deb("libgomp1", "3", suite="bookworm-security")
    mirror.add_wheel("tool", "1")
    mirror.add_conda("ffmpeg", "6")
    mirror.add_deb("git", "1")
    more = {"pip": ["tool"], "conda": ["ffmpeg"], "apt": ["git"]}

    def pins(update):
        locked = versions(lock(update, packages=more))
        assert {"tool", "ffmpeg", "git"} <= locked.keys()
        return [locked[name] for name in ("pip", "pillow", "python", "libgomp1")]

    assert pins(False) == ["23.0", "9.5.0", "3.9.1", "2"]
    assert pins(["Pillow"]) == ["23.0", "9.6.0", "3.9.1", "2"]
    assert pins(True) == ["24.0", "9.6.0", "3.9.2", "3"]


def test_pins_hold_when_an_extra_index_has_their_version_for_another_python(mirror, monkeypatch):
    mirror.add_wheel("pillow", "9.4.0")
    name, wheel = make_wheel("pillow", "9.5.0", tag="cp311-cp311-manylinux1_x86_64")
    mirror.server.put(f"extra/pillow/{name}", wheel)
    mirror.server.put("extra/pillow/index.html", f'<a href="{name}">{name}</a>'.encode())
    monkeypatch.delenv("STACKBUILD_PIP_INDEX")
    monkeypatch.setenv("PIP_INDEX_URL", mirror.variables["STACKBUILD_PIP_INDEX"])
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", str(mirror.server.root / "extra"))
    assert versions(lock())["pillow"] == "9.5.0"
    assert versions(lock(packages={"pip": ["pip"]}))["pillow"] == "9.5.0"


def test_a_pin_moves_when_a_new_package_needs_it_to(mirror):
    lock()
    mirror.add_deb("libc6", "2", suite="bookworm-security")
    mirror.add_deb("libc6-dev", "2", suite="bookworm-security", Depends="libc6 (= 2)")
    result = lock(packages={"apt": ["libc6-dev"]})
    assert [finding.detail for finding in result.findings] == ["libc6 1 -> 2"]


def test_security_updates_can_be_turned_off(mirror):
    mirror.add_deb("libc6", "2", suite="bookworm-security")
    assert versions(lock())["libc6"] == "2"
    assert versions(lock(security_updates=False))["libc6"] == "1"
    assert codes(lock(base="debian:11"))[0] == "no-security-updates"


def test_an_expired_index_warns(mirror):
    mirror.publish_suite("bookworm-security", extra="Valid-Until: Sat, 18 Jul 2020 10:00:00 UTC\n")
    assert codes(lock()) == ["stale-index"]


@pytest.mark.parametrize("attack", ["other key", "edited", "unsigned", "other suite", "packages"])
def test_debian_is_trusted_only_as_signed(mirror, attack):
    directory = mirror.server.root / "debian/dists/bookworm"
    signed = (directory / "InRelease").read_text()
    if attack == "other key":
        mirror.publish_suite("bookworm", key="stranger")
    elif attack == "edited":
        (directory / "InRelease").write_text(signed.replace("Jul", "Jun"))
    elif attack == "unsigned":
        (directory / "InRelease").write_text(signed.split("\n\n", 1)[1].split("-----BEGIN")[0])
    elif attack == "other suite":
        shutil.copy(directory.with_name("bullseye") / "InRelease", directory)
    else:
        (directory / "main/binary-amd64/Packages.xz").write_bytes(b"other")
    assert refusal(Fault).code == "bad-signature"


def test_a_package_with_no_wheel(mirror):
    mirror.add_file("legacy", "legacy-1.0.tar.gz", b"source")
    finding = refusal(Fault, packages={"pip": ["legacy"]})
    assert finding.code == "no-wheel"
    assert "legacy" in finding.message and "pip wheel" in finding.fix


def test_packages_that_do_not_exist(mirror):
    for kind in ("pip", "conda", "apt"):
        finding = refusal(Fault, packages={kind: ["netbaze"]})
        assert finding.code == "unresolvable" and "netbaze" in str(finding)
    assert finding.fix == "did you mean netbase?"


def test_a_local_wheel_is_locked_by_its_content(mirror):
    mirror.add_wheel("tool", "1")
    name, content = make_wheel("mine", "1.0", requires=["tool"])
    Path("my wheels").mkdir()
    Path("my wheels", name).write_bytes(content)
    result = lock(packages={"pip": [f"my wheels/{name}"]})
    wheels = {wheel.name: wheel for wheel in result.lock.platforms["linux/amd64"].wheels}
    assert (wheels["mine"].source, wheels["mine"].file) == ("local", f"my wheels/{name}")
    assert "tool" in wheels
    Path("my wheels", name).write_bytes(make_wheel("mine", "1.0")[1])
    assert codes(report("lock", "stack.yaml", "--check", status=1)) == ["lock-outdated"]


def test_a_wheel_by_url_keeps_it(mirror):
    name, content = make_wheel("mine", "1.0")
    url = mirror.server.put(f"vendor/{name}", content)
    wheel = lock(packages={"pip": [f"mine @ {url}"]}).lock.platforms["linux/amd64"].wheels[1]
    assert (wheel.source, wheel.file, wheel.size) == ("url", url, len(content))


def test_a_wheel_replaces_the_conda_package_of_the_same_name(mirror):
    mirror.add_conda("pillow", "9.1", depends=["python"])
    mirror.add_conda("viewer", "1", depends=["pillow >=9"])
    mirror.add_conda("old-viewer", "1", depends=["pillow <9.2"])
    assert "pillow 9.5.0" in refusal(Fault, packages={"conda": ["old-viewer"]}).message
    conda = lock(packages={"conda": ["viewer"]}).lock.platforms["linux/amd64"].conda
    assert [file.name for file in conda] == ["python", "viewer"]


def test_only_what_is_resolved_outdates_a_lock(mirror):
    stack = write_stack()
    assert codes(report("build", stack, "--locked", status=1)) == ["lock-missing"]
    assert report("lock", stack)["changed"]
    stack.write_text("# a comment\n" + write_stack(env={"A": "b"}).read_text())
    assert "up to date" in stackbuild("lock", stack, "--check").stdout
    write_stack(packages={"apt": ["git"]})
    (finding,) = report("build", stack, "--locked", status=1)["findings"]
    assert finding["code"] == "lock-outdated" and finding["message"].endswith(": apt")
    assert codes(report("lock", stack, "--update", "pilow", status=2)) == ["unknown-package"]


@pytest.mark.parametrize("setting", ["PIP_INDEX", "CONDA_CHANNEL", "DEBIAN_MIRROR"])
def test_a_failing_mirror_is_exit_3_and_shows_no_password(mirror, setting):
    url = mirror.server.url.replace("//", "//me:secret@") + "/gone"
    mirror.server.faults.update({f"gone/{name}/": [401] * 9 for name in ("pip", "mindspore")})
    result = stackbuild("lock", write_stack(), status=3, env={f"STACKBUILD_{setting}": url})
    assert f"STACKBUILD_{setting}" in result.stderr and "secret" not in result.stderr


def test_credentials_reach_the_mirror_and_not_the_lock(mirror, monkeypatch):
    for name in ("PIP_INDEX", "CONDA_CHANNEL", "DEBIAN_MIRROR"):
        url = mirror.variables[f"STACKBUILD_{name}"].replace("//", "//me:secret@")
        monkeypatch.setenv(f"STACKBUILD_{name}", url)
    assert b"secret" not in lock().path.read_bytes()
    assert all("Authorization" in headers for _, headers in mirror.server.requests)


@pytest.mark.parametrize("path", SHIPPED_LOCKS, ids=lambda path: path.stem)
def test_shipped_locks_are_current_and_take_only_release_suites(path):
    result = lock_stack(path.stem, check=True)
    assert result.lock.as_bytes() == path.read_bytes()
    for part in result.lock.platforms.values():
        assert {deb.source for deb in part.debian.packages} == {"debian"}


@pytest.mark.parametrize(
    ("old", "new", "text"),
    [
        (b'"format": 1', b'"format": 99', "upgrade stackbuild"),
        (b'"inputs"', b'\n<<<<<<< HEAD\n"inputs"', "merge conflict"),
        (b'"file": "pool/', b'"file": "../pool/', "not a plain relative path"),
        (b'"name": "pip"', b'"name": "pop"', "pip is missing"),
    ],
)
def test_damaged_locks(old, new, text):
    with pytest.raises(BadInput, match=text):
        parse_lock(SHIPPED_LOCKS[0].read_bytes().replace(old, new), "a.lock")


def test_a_lock_checked_out_on_windows():
    content = SHIPPED_LOCKS[0].read_bytes()
    saved = b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n")
    assert parse_lock(saved, "a.lock").as_bytes() == content


@given(st.integers(0, 3000), st.integers(0, 30), st.binary(max_size=5))
def test_any_edit_of_a_lock_reads_or_is_refused(start, length, new):
    content = SHIPPED_LOCKS[0].read_bytes()
    edited = content[:start] + new + content[start + length :]
    try:
        assert parse_lock(edited, "a.lock").inputs == json.loads(edited)["inputs"]
    except BadInput as failure:
        assert codes(failure) == ["bad-lock"]
