"""Packages with no wheel, and wheels that write the same files."""

import tarfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stackbuild.api import BadInput, Fault, lock_stack
from stackbuild.archive_errors import reading
from stackbuild.plan.planner import make_plan
from stackbuild.plan.steps import BuiltWheelsStep
from stackbuild.platforms import AMD64
from stackbuild.resolve.python.sdist import read_sdist
from tests.support.archives import make_sdist, make_zip
from tests.support.commands import codes, report, write_stack


@pytest.fixture
def index(mirror):
    for name in ("setuptools", "wheel", "ninja", "helper"):
        mirror.add_wheel(name, "1")
    for name in ("g++", "make"):
        mirror.add_deb(name, "1")
    return mirror


def lock(*pip, update=False, **keys):
    return lock_stack(
        write_stack(platforms=["amd64"], packages={"pip": list(pip)}, **keys), update=update
    )


def part(result):
    return result.lock.platforms["linux/amd64"]


def names(files):
    return [file.name for file in files]


def test_a_source_archive_is_locked_with_what_builds_it(index):
    setup = "import os, mindspore\nsetup(setup_requires=['ninja'])"
    index.add_sdist("fast", "1.0", files={"setup.py": setup, "a.cpp": ""}, requires=["helper"])
    result = lock("fast")
    locked, (source,) = part(result), part(result).sources
    assert (source.archive.file, source.languages) == ("fast-1.0.tar.gz", ("c",))
    assert {"mindspore", "ninja", "pip", "setuptools"} <= set(names(source.wheels))
    assert "helper" in names(locked.wheels) and "ninja" not in names(locked.wheels)
    assert "g++" in names(locked.toolchain.debian.packages)
    assert "g++" not in names(locked.debian.packages)
    assert codes(result) == ["built-from-source"]
    assert lock("fast", update=True).lock == result.lock


def test_plain_python_needs_no_compiler_and_no_framework(index):
    index.add_sdist("plain", "1.0")
    locked = part(lock("plain"))
    assert locked.toolchain.debian is None
    assert names(locked.sources[0].wheels) == ["pip", "setuptools", "wheel"]


def test_another_package_does_not_make_a_wheel_be_built_again(index):
    index.add_sdist("plain", "1.0")

    def build_of(result):
        (build,) = make_plan(result, AMD64).steps_of(BuiltWheelsStep)[0].below
        return [step.identity() for step in (*build.below, build)]

    assert build_of(lock("plain")) == build_of(lock("plain", "helper"))


def test_the_release_is_the_newest_that_fits_and_then_stays(index):
    for version in ("4.8", "4.9.2", "4.9.3", "4.10"):
        index.add_sdist("parser", version)
    index.add_wheel("parser", "4.11")
    index.add_wheel("config", "2", requires=["parser==4.9.*"])
    assert part(lock("config")).wheel_versions["parser"] == "4.9.3"
    index.add_sdist("parser", "4.9.4")
    assert part(lock("config", "helper")).wheel_versions["parser"] == "4.9.3"
    assert part(lock("config", update=["parser"])).wheel_versions["parser"] == "4.9.4"


def test_an_old_prerelease_does_not_win_for_having_a_wheel(index):
    index.add_wheel("speedy", "0.3.1.dev5")
    index.add_sdist("speedy", "0.17.6")
    index.add_sdist("speedy", "0.18.0", uploaded="2025-01-01")
    assert part(lock("speedy", as_of="2024-01-01")).wheel_versions["speedy"] == "0.17.6"
    assert part(lock("speedy==0.3.1.dev5")).sources is None


def test_no_old_release_and_no_candidate_is_taken_to_avoid_a_source_archive(index):
    index.add_sdist("parser", "4.9.3")
    index.add_wheel("config", "0.11")
    index.add_wheel("config", "1.3", requires=["parser==4.9.*"])
    index.add_wheel("config", "1.4rc1")
    for requirement in ("config", "config>=1.3"):
        assert part(lock(requirement, update=True)).wheel_versions["config"] == "1.3"


def test_an_older_wheel_is_preferred_to_compiling_what_others_get_as_a_wheel(index):
    index.add_wheel("table", "1")
    index.add_wheel("table", "2", tag="cp36-cp36m-manylinux1_x86_64")
    index.add_sdist("table", "2")
    assert part(lock("table")).wheel_versions["table"] == "1"


def test_a_source_archive_may_need_another(index):
    index.add_sdist("parser", "4.8")
    for version in range(12):
        index.add_sdist("outer", str(version), requires=["parser"])
    assert [(f.name, f.version) for f in part(lock("outer")).archives] == [
        ("outer", "11"),
        ("parser", "4.8"),
    ]


def test_a_conflict_is_not_reported_as_a_missing_wheel(index):
    index.add_sdist("server", "1")
    index.add_wheel("server", "2", requires=["mindspore==1.0"])
    with pytest.raises(Fault) as failure:
        lock("server")
    assert codes(failure) == ["unresolvable"]


def test_a_release_whose_wheels_are_for_others_warns(index):
    index.add_wheel("old", "1", tag="cp36-cp36m-manylinux1_x86_64")
    index.add_sdist("old", "1")
    assert [(f.code, f.severity) for f in lock("old").findings] == [
        ("built-from-source", "warning")
    ]


def test_what_cannot_be_built_with_no_network_is_refused(index):
    index.add_sdist("rusty", "1", files={"src/lib.rs": ""})
    index.add_sdist("backend", "1")
    index.add_sdist("odd", "1", files={"pyproject.toml": '[build-system]\nrequires = ["backend"]'})
    for name in ("rusty", "odd"):
        with pytest.raises(Fault) as failure:
            lock(name)
        assert codes(failure) == ["no-wheel"]


def test_a_directory_an_archive_and_a_url(index):
    Path("my ext/build").mkdir(parents=True)
    Path("my ext/setup.py").write_text(
        "setup(name='My_Ext', version='1', install_requires=['helper'])"
    )
    name, content = make_sdist("near", "2")
    Path(name).write_bytes(content)
    url = index.server.put("far/v3.tar.gz", make_sdist("far", "3")[1])
    locked = part(lock("./my ext", name, f"far @ {url}"))
    assert [(f.name, f.source) for f in locked.archives] == [
        ("far", "url"),
        ("my-ext", "local"),
        ("near", "local"),
    ]
    assert "helper" in names(locked.wheels)
    Path("my ext/build/left.o").touch()
    report("lock", "stack.yaml", "--check")
    Path("my ext/kernel.cu").touch()
    assert codes(report("lock", "stack.yaml", "--check", status=1)) == ["lock-outdated"]
    Path("my ext/setup.py").write_text("setup(name='ext', version=find_version())")
    Path("my ext/VERSION").write_text("4.2\n")
    (archive,) = part(lock("./my ext")).archives
    assert (archive.version, archive.is_version_estimated) == ("4.2", True)
    Path("my ext/setup.py").write_text("setup(name=find_name())")
    with pytest.raises(BadInput, match="its name is missing"):
        lock("./my ext")


@pytest.mark.parametrize(
    ("files", "requires"),
    [
        (
            {"a.egg-info/requires.txt": 'b>1\n\n[x:os_name=="nt"]\nc\n'},
            ["b>1", 'c; os_name == "nt" and extra == "x"'],
        ),
        ({"pyproject.toml": '[project]\ndependencies = ["b"]'}, ["b"]),
        ({"setup.cfg": "[options]\ninstall_requires =\n  b  # why\n  c\n"}, ["b", "c"]),
        (
            {"setup.py": "\ufeffimport setuptools\r\nsetuptools.setup(install_requires=['b'])"},
            ["b"],
        ),
        ({"setup.py": "print 'Python 2'"}, []),
    ],
)
def test_where_an_archive_says_what_it_requires(files, requires):
    Path("a.tar.gz").write_bytes(make_sdist("a", "1", files)[1])
    with tarfile.open("a.tar.gz") as tar:
        Path("a.zip").write_bytes(make_zip({m.name: tar.extractfile(m).read() for m in tar}))
    assert list(read_sdist(Path("a.tar.gz")).requires) == requires
    assert read_sdist(Path("a.zip")) == read_sdist(Path("a.tar.gz"))


PIECES = [
    "[project]\n",
    "[options]\n",
    "name",
    "version",
    " = ",
    "'a'",
    "1",
    "[",
    "]",
    "\n",
    ":",
    "setup(",
    ")",
    "\0",
]
PIECES += ["dependencies", "install_requires", "[build-system]\nrequires"]


@given(
    st.sampled_from(
        ["pyproject.toml", "setup.py", "setup.cfg", "PKG-INFO", "a.egg-info/requires.txt"]
    ),
    st.lists(st.sampled_from(PIECES), max_size=10).map("".join),
)
def test_any_metadata_reads_or_is_refused(name, text):
    Path("a.tar.gz").write_bytes(make_sdist("a", "1", {name: text})[1])
    try:
        with reading("a"):
            assert read_sdist(Path("a.tar.gz")).name == "a"
    except BadInput as failure:
        assert codes(failure) == ["bad-archive"]


@pytest.mark.parametrize(
    ("one", "other", "conflict"),
    [
        ({"lib/core.py": "a"}, {"lib/core.py": "b"}, True),
        ({"lib/__init__.py": "a"}, {"lib/__init__.py": "b"}, True),
        ({"one-1.data/purelib/top.py": "a"}, {"top.py": "b"}, True),
        ({"lib/core.py": "same"}, {"lib/core.py": "same"}, False),
        (
            {"tests/conftest.py": "a", "LICENSE": "a"},
            {"tests/conftest.py": "b", "LICENSE": "b"},
            False,
        ),
        ({"ns/__init__.py": "#a", "ns/a.py": ""}, {"ns/__init__.py": "#b", "ns/b.py": ""}, False),
    ],
)
def test_wheels_that_write_one_file(index, one, other, conflict):
    index.add_wheel("one", "1", files=one)
    index.add_wheel("other", "1", files=other)
    if conflict:
        with pytest.raises(Fault, match="one and other write the same files"):
            lock("one", "other")
    else:
        assert lock("one", "other").lock.format == 1


def test_a_rule_settles_which_opencv_has_cv2(index):
    twins = ["opencv-python", "opencv-python-headless", "opencv-contrib-python"]
    for name in twins:
        index.add_wheel(name, "4", files={"cv2/cv2.abi3.so": name})
    for name in ("libgl1", "libglib2.0-0"):
        index.add_deb(name, "1")
    assert set(twins[:2]) & set(make_plan(lock(*twins[:2]), AMD64).omitted) == {"opencv-python"}
    assert set(twins) - set(make_plan(lock(*twins), AMD64).omitted) == {"opencv-contrib-python"}
