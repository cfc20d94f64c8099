"""`repair` with the real resolver and the real `imports` check, on mock packages."""

import json
from pathlib import Path

import pytest

from stackbuild import api
from tests.support.commands import codes, stackbuild, write_stack
from tests.support.unpacked_trials import use_unpacked_trials

LOCK = Path("stack.lock")


@pytest.fixture(autouse=True)
def index(mirror, monkeypatch):
    """`app` 1.0 needs `hub.download`, which `hub` had from 1.2 to 1.5."""
    use_unpacked_trials(mirror, monkeypatch)
    monkeypatch.setenv("STACKBUILD_KNOWN_BOUNDS", "off")
    for minor in range(10):
        source = "download = 1" if 2 <= minor <= 5 else ""
        add(mirror, "hub", f"1.{minor}", source, f"{2015 + minor}-01-01")
    add(mirror, "app", "1.0", "from hub import download", "2018-06-01", requires=["hub"])
    add(mirror, "app", "2.0", "import hub", "2023-06-01", requires=["hub"])
    return mirror


def add(mirror, name, version, source, day="2020-01-01", requires=(), **files):
    files = {f"{name}/__init__.py": source, **{f"{n}.py": text for n, text in files.items()}}
    mirror.add_wheel(name, version, day, files=files, requires=requires)


def stack_of(*pip, **keys):
    return write_stack(packages={"pip": list(pip)}, **keys)


def versions():
    platforms = json.loads(LOCK.read_text())["platforms"].values()
    return [{wheel["name"]: wheel["version"] for wheel in part["wheels"]} for part in platforms]


def test_it_takes_the_nearest_version_that_works_and_records_why():
    stack = stack_of("app==1.0", platforms=["linux/amd64", "linux/arm64"])
    text = stack.read_text()
    result = api.repair_stack(stack)
    (repair,) = result.repairs
    assert (repair.requirement, repair.needed_by) == ("hub<1.6", {"app": "1.0"})
    assert "cannot import name 'download' from 'hub'" in repair.cures
    assert [part["hub"] for part in versions()] == ["1.5", "1.5"]
    assert stack.read_text() == text
    assert not api.lock_stack(stack, check=True).changed


def test_reading_the_wheels_saves_the_bisection():
    # One image shows the error, and the next one is the repaired one.
    assert api.repair_stack(stack_of("app==1.0")).trials == 2


@pytest.mark.parametrize("version", ["1.6", "1.9"])
def test_a_wheel_that_only_mentions_the_name_does_not_mislead(index, version):
    add(index, "hub", version, "# download is gone", "2022-01-01")
    (repair,) = api.repair_stack(stack_of("app==1.0")).repairs
    assert repair.requirement == "hub<1.6"


def test_a_release_is_built_from_source_if_only_its_other_wheels_have_the_name(index):
    add(index, "marks", "2.1", "", "2022-01-01")
    add(index, "marks", "2.2", "", "2023-01-01")
    for version in ("0.1", "0.2", "1.0"):
        index.add_sdist("marks", version, "2019-01-01")
    files = {"marks/__init__.py": "soft = 1"}
    index.add_wheel("marks", "2.0", "2021-01-01", files=files, tag="cp27-cp27m-win32")
    index.add_sdist("marks", "2.0", "2021-01-01", files=files)
    add(index, "pages", "1.0", "from marks import soft", "2021-06-01", ["marks>=0.2"])
    index.add_wheel("setuptools", "70.0")
    index.add_wheel("wheel", "0.43")
    (repair,) = api.repair_stack(stack_of("pages==1.0")).repairs
    assert repair.requirement == "marks<2.1"
    (part,) = json.loads(LOCK.read_text())["platforms"].values()
    assert [source["archive"]["version"] for source in part["sources"]] == ["2.0"]


def test_a_repair_shows_in_diff_and_survives_an_update_until_it_is_needless():
    stack = stack_of("app==1.0")
    api.lock_stack(stack)
    Path("before.lock").write_bytes(LOCK.read_bytes())
    api.repair_stack(stack)
    assert "hub<1.6" in stackbuild("diff", "before.lock", LOCK).stdout

    api.lock_stack(stack, update=True)
    assert versions()[0]["hub"] == "1.5"

    assert "repair-dropped" in codes(api.lock_stack(stack_of("app==2.0"), update=True))
    assert versions()[0]["hub"] == "1.9"
    assert json.loads(LOCK.read_text())["format"] == 1


def test_it_moves_an_unpinned_caller_when_the_provider_is_pinned(index):
    add(index, "app", "3.0", "from hub import upload", "2025-01-01", requires=["hub"])
    result = api.repair_stack(stack_of("app", "hub==1.9"))
    assert [repair.requirement for repair in result.repairs] == ["app<3.0"]


def test_it_adds_an_undeclared_dependency_in_a_version_that_has_the_module(index):
    add(index, "setuptools", "81.0", "", "2025-01-01", pkg_resources="")
    add(index, "setuptools", "82.0", "", "2026-01-01")
    add(index, "old", "1.0", "import pkg_resources")
    result = api.repair_stack(stack_of("old"))
    assert [str(repair) for repair in result.repairs] == ["setuptools (pip)", "setuptools<82.0"]


def test_it_adds_a_package_that_so_far_only_built_another(index):
    add(index, "setuptools", "81.0", "", "2025-01-01", pkg_resources="")
    index.add_wheel("wheel", "0.43")
    index.add_sdist("docopt", "0.6")
    add(index, "old", "1.0", "import pkg_resources", requires=["docopt"])
    result = api.repair_stack(stack_of("old"))
    assert [str(repair) for repair in result.repairs] == ["setuptools (pip)"]


def test_it_cures_an_error_that_was_hidden_behind_another(index):
    add(index, "six", "1.0", "")
    add(index, "two", "1.0", "import six\nfrom hub import download", "2018-06-01", ["hub"])
    result = api.repair_stack(stack_of("two"))
    assert [str(repair) for repair in result.repairs] == ["six (pip)", "hub<1.6"]
    # Nothing but its name says that this package is the right one.
    assert [one.severity for one in result.findings if one.code == "repaired"] == [
        "warning",
        "note",
    ]


def test_an_error_that_names_no_package_leads_to_the_newer_dependencies(index):
    add(
        index,
        "vague",
        "1.0",
        "import hub\nassert dir(hub).count('download')",
        "2018-06-01",
        ["hub"],
    )
    (repair,) = api.repair_stack(stack_of("vague")).repairs
    assert repair.requirement == "hub<1.6"


def test_a_removed_argument_in_the_users_own_code_leads_to_the_package(index):
    add(index, "blur", "1.0", "def gaussian(image, multichannel): pass", "2021-01-01")
    add(index, "blur", "2.0", "def gaussian(image): pass", "2024-01-01")
    stack = stack_of("blur", imports=["import blur; blur.gaussian(0, multichannel=True)"])
    (repair,) = api.repair_stack(stack).repairs
    assert repair.requirement == "blur<2.0"


def test_two_pins_that_contradict_are_named_and_not_moved():
    stack = stack_of("app==1.0", "hub==1.8")
    api.lock_stack(stack)
    before = LOCK.read_bytes()
    with pytest.raises(api.Fault) as raised:
        api.repair_stack(stack)
    finding = raised.value.findings[-1]
    assert finding.code == "pins-contradict"
    assert "app==1.0 and hub==1.8" in finding.message
    assert "app==1.0 and hub==1.5" in finding.fix
    assert LOCK.read_bytes() == before


def test_the_time_limit_leaves_the_lock_as_it_was():
    stack = stack_of("app==1.0")
    api.lock_stack(stack)
    before = LOCK.read_bytes()
    with pytest.raises(api.Fault) as raised:
        api.repair_stack(stack, time_limit=1e-9)
    assert "--time-limit" in raised.value.findings[-1].fix
    assert LOCK.read_bytes() == before


@pytest.mark.parametrize("statement", ["import utils", "import loader; loader.load('utils')"])
def test_a_missing_module_of_the_users_own_is_never_fetched_from_the_index(index, statement):
    add(index, "utils", "1.0", "")
    add(index, "loader", "1.0", "import importlib\ndef load(name): importlib.import_module(name)")
    with pytest.raises(api.Fault) as raised:
        api.repair_stack(stack_of("loader", imports=[statement]))
    assert codes(raised)[-1] == "repair-failed"
    assert not LOCK.exists()


def test_a_healthy_lock_is_not_changed():
    stack = stack_of("app==2.0")
    api.lock_stack(stack)
    result = api.repair_stack(stack)
    assert (result.changed, result.repairs, result.trials) == (False, (), 1)
