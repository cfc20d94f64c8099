"""Known bounds while locking against a mock mirror."""

from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement

from stackbuild.api import lock_stack
from stackbuild.facts.tables import load_facts
from tests.support.commands import codes, write_stack

TAG = "cp39-cp39-manylinux1_x86_64"
FOR_NUMPY_1 = "numpy.core._multiarray_umath\0_ARRAY_API"
FOR_NUMPY_2 = f"numpy._core._multiarray_umath\0{FOR_NUMPY_1}"


def bound(package, versions, needs, **keys):
    row = {"package": package, "versions": versions, "needs": needs}
    return {**row, "why": "it breaks", "source": "a test", **keys}


def lock(*pip, bounds=(), framework=("mindspore", "2.0.0"), update=False):
    Path("facts.yaml").write_text(yaml.safe_dump({"bounds": list(bounds)}))
    stack = write_stack(
        platforms=["amd64"],
        framework={"name": framework[0], "version": framework[1]},
        facts=["facts.yaml"],
        packages={"pip": list(pip)},
    )
    return lock_stack(stack, update=update)


def versions(result, *names):
    locked = result.lock.platforms["linux/amd64"].wheel_versions
    return [locked.get(name) for name in names]


@pytest.fixture
def index(mirror):
    for version in ("1", "2", "3"):
        mirror.add_wheel("app", version, requires=["hub"])
        mirror.add_wheel("hub", version)
    return mirror


def test_the_needed_package_is_limited_with_a_note(index):
    result = lock("app==1", bounds=[bound("app", "<2", "hub<3")])
    assert versions(result, "app", "hub") == ["1", "2"]
    (finding,) = result.findings
    assert (finding.code, finding.severity) == ("known-bound", "note")
    assert "app 1 needs hub<3" in finding.message and "a test" in finding.detail


def test_a_bound_that_holds_or_lacks_its_other_package_is_silent(index):
    result = lock("app", bounds=[bound("app", "<2", "hub<3"), bound("app", "", "absent<1")])
    assert (versions(result, "app", "hub", "absent"), codes(result)) == (["3", "3", None], [])


def test_a_pin_of_the_needed_package_moves_the_other_one(index):
    rows = [bound("app", ">=3", "hub>=3"), bound("app", ">=2", "hub>=2")]
    result = lock("app", "hub==1", bounds=rows)
    assert (versions(result, "app", "hub"), codes(result)) == (["1", "1"], ["known-bound"])


def test_two_pins_outrank_a_bound_and_are_both_named(index):
    result = lock("app==3", "hub==1", bounds=[bound("app", ">=3", "hub>=2")])
    assert versions(result, "app", "hub") == ["3", "1"]
    (finding,) = result.findings
    assert (finding.code, finding.severity) == ("broken-bound", "warning")
    assert "app==3" in finding.detail and "hub==1" in finding.detail


def test_a_bound_that_cannot_be_met_does_not_stop_the_others(index):
    rows = [bound("app", "", "mindspore>=3"), bound("app", "", "hub<2")]
    result = lock("app", bounds=rows)
    assert versions(result, "app", "hub") == ["3", "1"]
    assert codes(result) == ["known-bound", "broken-bound"]


def test_a_limit_is_lifted_when_its_package_moves(index):
    result = lock("app", bounds=[bound("app", ">=3", "hub<2"), bound("app", ">=3", "mindspore>=3")])
    assert (versions(result, "app", "hub"), codes(result)) == (["2", "3"], ["known-bound"])


def test_a_limit_that_moves_its_own_package_does_not_oscillate(index):
    index.add_wheel("tool", "1.0", requires=["hub"])
    index.add_wheel("tool", "1.1", requires=["hub>=3"])
    result = lock("tool", bounds=[bound("tool", ">=1.1", "hub<3")])
    assert versions(result, "tool") == ["1.0"] and codes(result) == ["known-bound"]
    assert "tool>=1.1 needs hub<3" in result.findings[0].message


def test_a_limit_is_not_used_if_it_breaks_another_bound(index):
    index.add_wheel("tool", "1", requires=["hub"])
    rows = [bound("app", ">=3", "hub<2"), bound("tool", "", "hub>=2")]
    assert versions(lock("app", "tool==1", bounds=rows), "app", "hub") == ["2", "3"]


def test_an_existing_lock_stays_until_it_is_updated(mirror, monkeypatch):
    mirror.add_wheel("imagecorruptions", "1.1.2")
    for version in ("81.0.0", "82.0.0"):
        mirror.add_wheel("setuptools", version)
    monkeypatch.setenv("STACKBUILD_KNOWN_BOUNDS", "off")
    assert versions(lock("imagecorruptions"), "setuptools") == [None]
    monkeypatch.delenv("STACKBUILD_KNOWN_BOUNDS")
    assert not lock("imagecorruptions").changed
    assert versions(lock("imagecorruptions", update=True), "setuptools") == ["81.0.0"]


def test_a_pin_against_the_need_of_a_library_is_reported(mirror):
    mirror.add_wheel("mindyolo", "0.2.0")
    mirror.add_wheel("setuptools", "82.0.0")
    assert codes(lock("mindyolo==0.2.0", "setuptools==82.0.0")) == ["broken-bound"]


@pytest.mark.parametrize(
    ("pip", "expected"),
    [
        (["vision==1.0"], ["1.0", "1.26"]),
        (["vision==1.1"], ["1.1", "2.0"]),
        (["vision==1.2"], ["1.2", "2.0"]),
        (["vision!=1.1,!=1.2", "numpy>=2"], ["1.0", "2.0"]),
    ],
)
def test_a_wheel_that_was_compiled_for_numpy_1(mirror, pip, expected):
    mirror.add_wheel("paddlepaddle", "2.6.2", tag=TAG)
    for name, version in (("numpy", "1.26"), ("numpy", "2.0"), ("setuptools", "80")):
        mirror.add_wheel(name, version)
    for version, text in (("1.0", FOR_NUMPY_1), ("1.1", FOR_NUMPY_2), ("1.2", "numpy.core")):
        files = {"vision/a.abi3.so": "plain", "vision/b.abi3.so": text}
        mirror.add_wheel("vision", version, files=files, requires=["numpy"], tag=TAG)
    result = lock(*pip, framework=("paddle", "2.6.2"))
    assert versions(result, "vision", "numpy") == expected
    assert ("broken-bound" in codes(result)) == ("numpy>=2" in pip)


def test_every_shipped_bound_limits_another_package():
    for row in load_facts().bounds:
        needed = Requirement(row.needs).specifier
        assert row.other != row.package and needed and not needed.is_unsatisfiable(), row
