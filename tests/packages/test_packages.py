import csv
import marshal
import posixpath
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stackbuild import resources
from stackbuild.api import BadInput
from stackbuild.archive_errors import reading
from stackbuild.lockfile.locked_file import LockedFile
from stackbuild.oci.layer import write_layer
from stackbuild.packages.amendment import amended_entries
from stackbuild.packages.conda import CondaPackage
from stackbuild.packages.cuda_links import links_to
from stackbuild.packages.deb import deb_control, deb_entries
from stackbuild.packages.prefix import Prefix
from stackbuild.packages.wheel import Wheel
from tests.support.archives import make_conda, make_deb, make_wheel, record_hash
from tests.support.images import layer_members

SITE = "opt/python/lib/python3.9/site-packages"
LARGE = random.Random(0).randbytes(100_000) * 3


def install(kind, content, bytecode=dict):
    Path("package").write_bytes(content)
    with reading("package"), ThreadPoolExecutor(1) as pool:
        write_layer(kind(Path("package"), Prefix("3.9")).entries(bytecode), Path("layer"), pool)
    return layer_members(Path("layer").read_bytes())


def test_a_wheel_is_installed_with_a_correct_record():
    files = {
        "demo/__init__.py": "x = 1",
        "demo/large.so": LARGE,
        "demo/__pycache__/stale.cpython-39.pyc": "stale",
        "demo-1.0.data/scripts/old-style": "#!python -u\nprint(1)\n",
        "demo-1.0.data/data/share/demo.txt": "data",
        "demo-1.0.data/headers/demo.h": "header",
        "demo-1.0.data/purelib/extra.py": "",
    }
    _, wheel = make_wheel(
        "demo", "1.0", files, scripts="demo = demo:a.b", executable=["demo/large.so"]
    )
    members = install(Wheel, wheel, lambda: {f"{SITE}/extra.py": b"compiled"})
    contents = {path: content for path, (member, content) in members.items() if member.isfile()}

    assert contents[f"{SITE}/demo/large.so"] == LARGE
    assert contents["opt/python/bin/old-style"] == b"#!/opt/python/bin/python3.9\nprint(1)\n"
    assert b"from demo import a\n" in contents["opt/python/bin/demo"]
    assert contents["opt/python/share/demo.txt"] == b"data"
    assert contents["opt/python/include/python3.9/demo/demo.h"] == b"header"
    assert [path for path in contents if path.endswith(".pyc")] == [
        f"{SITE}/__pycache__/extra.cpython-39.pyc"
    ]
    modes = {name: members[f"{SITE}/demo/{name}"][0].mode for name in ("__init__.py", "large.so")}
    assert modes == {"__init__.py": 0o644, "large.so": 0o755}

    rows = csv.reader(contents[f"{SITE}/demo-1.0.dist-info/RECORD"].decode().splitlines())
    recorded = {posixpath.normpath(f"{SITE}/{path}"): rest for path, *rest in rows}
    assert recorded.keys() == contents.keys()
    for path, content in contents.items():
        if not path.endswith((".pyc", "RECORD")):
            assert recorded[path] == [record_hash(content), str(len(content))]


@pytest.mark.parametrize(
    "options",
    [
        {"files": {"../../../../../etc/passwd": "x"}},
        {"files": {"/etc/passwd": "x"}},
        {"files": {"a/.wh.b": ""}},
        {"files": {"demo-1.0.data/elsewhere/a": ""}},
        {"files": {"other-1.0.dist-info/METADATA": ""}},
        {"scripts": "../../../bin/sh = demo:main"},
        {"scripts": "demo = demo"},
    ],
)
def test_unsafe_wheels_are_refused(options):
    with pytest.raises(BadInput, match="bad-archive"):
        install(Wheel, make_wheel("demo", "1.0", **options)[1])


@pytest.mark.parametrize("old_format", [False, True])
def test_a_conda_package_is_relocated_to_its_prefix(old_format):
    old = "/build/placeholder_placeholder"
    files = {
        "bin/script": f"#!{old}/bin/python\n",
        "lib/a.so": f"\0{old}/lib:{old}/x\0after",
        "lib/a.so.1": ("symlink", "a.so"),
    }
    paths = [
        {"_path": path, "prefix_placeholder": old, "file_mode": mode}
        for path, mode in (("bin/script", "text"), ("lib/a.so", "binary"))
    ]
    members = install(CondaPackage, make_conda(files, paths=paths, old_format=old_format))
    assert members["opt/python/bin/script"][1] == b"#!/opt/python/bin/python\n"
    binary = members["opt/python/lib/a.so"][1]
    assert len(binary) == len(files["lib/a.so"]) and binary.endswith(b"\0after")
    assert binary.startswith(b"\0/opt/python/lib:/opt/python/x\0")
    assert members["opt/python/lib/a.so.1"][0].linkname == "a.so"
    assert "opt/python/info" not in members


def test_condas_libstdcxx_is_loaded_before_a_wheel_can_load_debians():
    members = install(CondaPackage, make_conda({"lib/libstdc++.so.6": ("symlink", "real")}))
    assert (
        b'dlopen("/opt/python/lib/libstdc++.so.6")'
        in members[f"{SITE}/stackbuild-libstdcxx.pth"][1]
    )


def test_a_noarch_conda_package():
    link = {"noarch": {"entry_points": ["tool = tool.cli:main"]}}
    package = make_conda({"site-packages/tool/cli.py": "x"}, {"noarch": "python"}, link=link)
    assert b"from tool.cli import main" in install(CondaPackage, package)["opt/python/bin/tool"][1]
    modules = CondaPackage(Path("package"), Prefix("3.9")).modules()
    assert list(modules) == [(f"{SITE}/tool/cli.py", b"x")]


def read_deb(content):
    Path("package").write_bytes(content)
    with reading("package"):
        return deb_control(Path("package")), {
            e.path: e.read() for e in deb_entries(Path("package"))
        }


def test_a_deb_is_read():
    assert read_deb(make_deb("Package: a", {"./bin/a": "x"})) == ("Package: a", {"bin/a": b"x"})


SAMPLES = {
    "wheel": (lambda content: install(Wheel, content), make_wheel("a", "1", scripts="a = a:b")[1]),
    "conda": (lambda content: install(CondaPackage, content), make_conda({"bin/a": "x"})),
    "bz2": (
        lambda content: install(CondaPackage, content),
        make_conda({"a": "x"}, old_format=True),
    ),
    "deb": (read_deb, make_deb("Package: a", {"./bin/a": "x"})),
}


@pytest.mark.parametrize("kind", SAMPLES)
@given(place=st.floats(0, 1), new=st.binary(min_size=1, max_size=2), truncate=st.booleans())
def test_a_damaged_package_reads_or_is_refused(kind, place, new, truncate):
    read, content = SAMPLES[kind]
    start = int(place * len(content))
    try:
        assert read(content[:start] + new + (b"" if truncate else content[start + len(new) :]))
    except BadInput as failure:
        assert failure.findings[0].code == "bad-archive"


def test_the_compiler_skips_what_does_not_compile():
    parts = (b"old.py", b"print 1", b"new.py", b"answer = None in {None, 1}")
    frames = b"".join(len(part).to_bytes(8, "little") + part for part in parts)
    argv = [sys.executable, "-S", resources.TEMPLATES / "compile_bytecode.py"]
    output = subprocess.run(argv, input=frames, capture_output=True, check=True).stdout
    assert output[8:14] == b"new.py"
    code, names = marshal.loads(output[14 + 8 + 16 :]), {}
    exec(code, names)
    assert (code.co_filename, names["answer"]) == ("/new.py", True)


def test_an_amended_requirement_keeps_its_marker_and_a_correct_record():
    requires = ["nvidia-nccl-cu12 (==2.26.2) ; os_name == 'posix'", "nvidia-nccl-cu12-x==1"]
    name, content = make_wheel("torch", "2", requires=requires)
    Path(name).write_bytes(content)
    wheel = Wheel(Path(name), Prefix("3.9"))
    metadata, record = (
        e.read() for e in amended_entries(wheel, dict, {"nvidia-nccl-cu12": "2.26.5"})
    )
    assert metadata.decode().splitlines()[-2:] == [
        "Requires-Dist: nvidia-nccl-cu12==2.26.5; os_name == 'posix'",
        "Requires-Dist: nvidia-nccl-cu12-x==1",
    ]
    *_, original = wheel.entries(dict)
    (changed,) = set(record.decode().splitlines()) - set(original.read().decode().splitlines())
    assert changed == f"torch-2.dist-info/METADATA,{record_hash(metadata)},{len(metadata)}"


def test_cudas_packages_get_links_with_and_without_versions():
    def links(source, *paths):
        package = LockedFile(name="a", version="1", source=source, file="a", sha256="0" * 64)
        found = links_to(package, (f"opt/python/{path}" for path in paths))
        return {entry.path.removeprefix("usr/local/cuda/"): entry.link for entry in found}

    home = "lib/python3.9/site-packages/nvidia/cu13"
    assert links("pypi", f"{home}/lib/libcublas.so.13", f"{home}/lib/__init__.py") == {
        "lib": "lib64",
        "lib64/libcublas.so": "libcublas.so.13",
        "lib64/libcublas.so.13": f"/opt/python/{home}/lib/libcublas.so.13",
    }
    from_conda = links(
        "conda-forge", "targets/sbsa-linux/include/crt/a.h", "bin/nvcc", "conda-meta/a.json"
    )
    assert list(from_conda) == ["bin/nvcc", "include/crt/a.h", "lib"]
