import gzip
import hashlib
import io
import struct
import tarfile
import tracemalloc
import zipfile
from pathlib import Path

import pytest
import zstandard

from stackbuild.api import BadInput, audit_image
from stackbuild.archive_errors import reading
from stackbuild.engines.native.deb_vetting import vet_deb
from stackbuild.images.layers import store_layer
from stackbuild.images.store import import_image
from stackbuild.lockfile.locked_file import LockedFile
from stackbuild.oci import limits
from stackbuild.oci.layer import read_layer
from stackbuild.packages.conda import CondaPackage
from stackbuild.packages.prefix import Prefix
from stackbuild.packages.wheel import Wheel
from tests.support.archives import make_ar, make_tar, make_wheel, make_zip
from tests.support.linker import write_image

INDEX = {"info/index.json": '{"name": "a", "version": "1", "build": "0"}'}


def install(workspace, kind, content):
    Path("package").write_bytes(content)
    package = kind(Path("package"), Prefix("3.9"))
    with reading("package"):
        list(package.modules())
        return store_layer(workspace, package.entries(dict))


def as_conda(workspace, tar, info=None):
    parts = {"info-a.tar.zst": info or make_tar(INDEX), "pkg-a.tar.zst": tar}
    members = {name: zstandard.compress(part) for name, part in parts.items()}
    install(workspace, CondaPackage, make_zip(members, zipfile.ZIP_STORED))


def as_deb(workspace, tar, part="data"):
    parts = {"control": make_tar({"control": ""}), "data": make_tar({}), part: tar}
    content = make_ar({f"{name}.tar.gz": gzip.compress(one) for name, one in parts.items()})
    Path("a.deb").write_bytes(content)
    sha256 = hashlib.sha256(content).hexdigest()
    file = LockedFile(name="a", version="1", source="debian", file="a.deb", sha256=sha256)
    vet_deb(workspace.cache, file, Path("a.deb"), is_in_seed=False)


def as_layer(workspace, tar):
    return import_image(workspace, write_image("image.tar", [tar]), None)


def as_audited_layer(workspace, tar):
    audit_image(write_image("image.tar", [tar]), settings=workspace.settings)


PACKAGES = {"conda": as_conda, "deb": as_deb, "control": lambda w, tar: as_deb(w, tar, "control")}
TARS = {**PACKAGES, "layer": as_layer, "audited": as_audited_layer}


def link(target):
    return "symlink", target


def header(name="a", size=0, kind=tarfile.REGTYPE, **pax):
    info = tarfile.TarInfo(name)
    info.size, info.type, info.pax_headers = size, kind, pax
    return info.tobuf(tarfile.PAX_FORMAT if pax else tarfile.GNU_FORMAT)


SPARSE = {"GNU.sparse.map": "0,0", "GNU.sparse.size": str(1 << 40)}
HOSTILE = {
    "escaping": (make_tar({"a/../../b": "x"}), "points outside the archive"),
    "escaping hard link": (make_tar({"a": ("hardlink", "../b")}), "points outside the archive"),
    "through a link": (make_tar({"a": link("b"), "a/c/d": "x"}), "through the link a"),
    "hard link through a link": (make_tar({"a": link("b"), "c": ("hardlink", "a/d")}), "through"),
    "link over a directory": (make_tar({"a/b": "x", "a": link("c")}), "replace a directory"),
    "deep": (make_tar({"a/" * 1500 + "b": "x"}), "is too long"),
    "bomb": (header(size=2 << 30) + bytes(4096), "decompression bomb"),
    "sparse bomb": (header(**SPARSE) + bytes(1024), "decompression bomb"),
    "bad sparse map": (header(**{"GNU.sparse.map": "x"}) + bytes(1024), "not valid"),
    "huge header": (header(size=1 << 32, kind=b"L") + bytes(1024), "is too large"),
    "endless headers": ((header(size=1, kind=b"L") + bytes(512)) * 1000, "not valid"),
    "negative size": (header(size=-512) + bytes(1024), "is too large"),
    "link with a NUL": (header(kind=b"2", linkpath="a\0b") + bytes(1024), "not valid"),
}


@pytest.mark.parametrize("kind", TARS)
@pytest.mark.parametrize("case", HOSTILE)
def test_a_hostile_tar_is_refused(workspace, kind, case):
    tar, reason = HOSTILE[case]
    with pytest.raises(BadInput, match=f"bad-archive.*{reason}"):
        TARS[kind](workspace, tar)


@pytest.mark.parametrize("kind", TARS)
def test_a_flood_of_files_is_refused(workspace, kind, monkeypatch):
    monkeypatch.setattr(limits, "ALLOWANCE_ENTRIES", -(10**6))
    with pytest.raises(BadInput, match="files or more"):
        TARS[kind](workspace, header() * 10 + bytes(1024))


@pytest.mark.parametrize("kind", PACKAGES)
@pytest.mark.parametrize(
    ("members", "reason"),
    [
        ({"lib/a": link("../../etc")}, "is outside"),
        ({"a": link("b/c/up/.."), "b/c/up": link("../..")}, "is outside"),
        ({"a": link("/../etc")}, "is outside"),
        ({"a": link("b"), "./a": "x"}, "written through"),
        ({"a": link("../../b"), "./a": link("b")}, "written through"),
    ],
)
def test_a_packages_link_may_not_lead_out(workspace, kind, members, reason):
    with pytest.raises(BadInput, match=reason):
        PACKAGES[kind](workspace, make_tar(members))


@pytest.mark.parametrize("kind", ["conda", "deb", "layer"])
def test_ordinary_links_are_accepted(workspace, kind):
    usual = {"lib/a": "x", "lib/b": ("hardlink", "lib/a"), "bin/a": link("../lib/a")}
    TARS[kind](workspace, make_tar({**usual, "loop": link("loop"), "c": link("/opt/python/lib")}))
    absolute = make_tar({"bin/awk": link("/etc/alternatives/awk")})
    if kind == "conda":
        with pytest.raises(BadInput, match="outside /opt/python"):
            as_conda(workspace, absolute)
    else:
        TARS[kind](workspace, absolute)


@pytest.mark.parametrize("name", ["info/paths.json", "lib/python3.9/a.py"])
def test_conda_does_not_read_a_huge_file_into_memory(workspace, name):
    tar = header(name, 100 << 20)
    with pytest.raises(BadInput, match="read into memory"):
        as_conda(workspace, tar, tar if name.startswith("info") else None)


def test_zeros_after_the_end_of_a_layer_count_too(workspace, monkeypatch):
    monkeypatch.setattr(limits, "ALLOWANCE_BYTES", 0)
    plain = write_image("plain.tar", [make_tar({"a": "x"}) + bytes(8 << 20)])
    Path("image.tgz").write_bytes(gzip.compress(plain.read_bytes()))
    with pytest.raises(BadInput, match="decompression bomb"):
        import_image(workspace, Path("image.tgz"), None)
    with tarfile.open(plain) as tar:
        members = {member.name: tar.extractfile(member).read() for member in tar}
    members["0.tar"] = zstandard.compress(gzip.decompress(members["0.tar"]))
    plain.write_bytes(make_tar(members))
    with pytest.raises(BadInput, match="decompression bomb"):
        import_image(workspace, plain, None)


def test_a_single_file_over_8_gib_is_within_the_limits():
    limits.check_expansion(packed=100 << 20, unpacked=9 << 30, entries=1)


def misstating_wheel(name, field, value, content="x"):
    """Return a wheel whose index misstates a member's size, offset or compression method."""
    files = {"a/b": "x", "a/c.py": content, "a-1.data/scripts/d": "#!python\n"}
    wheel = bytearray(make_wheel("a", "1", files, scripts="a = a:b")[1])
    record = wheel.rindex(name.encode()) - 46
    struct.pack_into("<I", wheel, record + {"method": 10, "size": 24, "offset": 42}[field], value)
    return bytes(wheel)


WHEELS = {
    "escaping": (make_wheel("a", "1", {"a/../../b": ""})[1], "points outside the archive"),
    "bomb": (misstating_wheel("a/b", "size", 3 << 30), "decompression bomb"),
    "overlapping": (misstating_wheel("a/c.py", "offset", 0), "overlaps"),
    "bzip2": (misstating_wheel("a/b", "method", zipfile.ZIP_BZIP2), "neither stored nor deflated"),
    **{
        name: (misstating_wheel(name, "size", 100 << 20), "read into memory")
        for name in (
            "a/c.py",
            "a-1.data/scripts/d",
            "a-1.dist-info/RECORD",
            "a-1.dist-info/entry_points.txt",
        )
    },
}


@pytest.mark.parametrize("case", WHEELS)
def test_a_hostile_wheel_is_refused(workspace, case):
    wheel, reason = WHEELS[case]
    with pytest.raises(BadInput, match=f"bad-archive.*{reason}"):
        install(workspace, Wheel, wheel)


def test_a_member_that_understates_its_size_is_not_inflated(workspace):
    wheel = misstating_wheel("a/c.py", "size", 10, bytes(32 << 20))
    tracemalloc.start()
    try:
        with pytest.raises(BadInput, match="CRC"):
            install(workspace, Wheel, wheel)
        assert tracemalloc.get_traced_memory()[1] < 4 << 20
    finally:
        tracemalloc.stop()


def test_a_wheels_link_is_a_plain_file(workspace):
    buffer = io.BytesIO(make_wheel("a", "1")[1])
    member = zipfile.ZipInfo("a/link")
    member.external_attr = 0o120777 << 16
    with zipfile.ZipFile(buffer, "a") as archive:
        archive.writestr(member, "/etc/passwd")
    layer = install(workspace, Wheel, buffer.getvalue())
    entries = read_layer(workspace.cache.blob_path(layer.sha256))
    assert [e.read() for e in entries if e.path.endswith("a/link")] == [b"/etc/passwd"]
