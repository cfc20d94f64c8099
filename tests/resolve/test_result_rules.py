"""Findings about what was locked, rather than about what the stack says."""

from pathlib import Path

import pytest

from stackbuild.api import Fault, lock_stack
from tests.support.commands import codes, write_stack


def lock(*pip, **keys):
    return lock_stack(write_stack(platforms=["amd64"], packages={"pip": list(pip)}, **keys))


def refusal(*pip, **keys):
    with pytest.raises(Fault) as failure:
        lock(*pip, **keys)
    assert not Path("stack.lock").exists()
    return failure.value.findings[-1]


@pytest.mark.parametrize("named", ["audio", "tool"])
def test_a_library_for_another_framework_is_refused_without_a_pin(mirror, named):
    mirror.add_wheel("audio", "0.4.0")
    mirror.add_wheel("tool", "1", requires=["audio"])
    row = "{package: audio, versions: ==0.4.*, framework: mindspore, needs: ==2.3.*, source: us}"
    Path("facts.yaml").write_text(f"pairings: [{row}]")
    finding = refusal(named, facts=["facts.yaml"])
    assert finding.code == "library-mismatch" and "resolves to 0.4.0" in finding.message
    waive = {"library-mismatch": "we tried it"}
    assert "unused-waiver" not in codes(lock(named, facts=["facts.yaml"], waive=waive))


def test_a_fall_back_to_an_old_release_is_reported_with_its_cause(mirror):
    mirror.add_wheel("formers", "0.3")
    for version in ("1.0", "2.1"):
        mirror.add_wheel("formers", version, requires=["mindspore>=2.7"])
    (finding,) = lock("formers").findings
    assert (finding.code, finding.severity) == ("held-back", "warning")
    assert "0.3" in finding.message and "2.1" in finding.message
    assert "mindspore>=2.7" in finding.detail
    Path("stack.lock").unlink()
    assert codes(lock("formers<1")) == []


def test_a_release_for_another_platform_counts_and_a_small_step_is_a_note(mirror):
    for version in ("1.0", "1.1"):
        mirror.add_wheel("tool", version)
    mirror.add_wheel("tool", "2.0", tag="cp39-cp39-manylinux2014_aarch64")
    mirror.add_wheel("tool", "3.0", tag="cp312-cp312-manylinux1_x86_64")
    (finding,) = lock("tool").findings
    assert (finding.code, finding.severity) == ("held-back", "note")
    assert finding.message.endswith("has 2.0")


def test_nvidia_wheels_in_an_image_without_cuda(mirror):
    mirror.add_wheel("nlp", "1", requires=["engine"])
    mirror.add_wheel("engine", "1", requires=["toolkit[blas]", "nvidia-ml-py"])
    mirror.add_wheel("toolkit", "1", requires=["nvidia-cublas; extra == 'blas'"])
    mirror.add_wheel("nvidia-cublas", "13", files={"nvidia/lib/libcublas.so.13": ""})
    mirror.add_wheel("nvidia-ml-py", "13")
    (finding,) = lock("nlp").findings
    assert finding.code == "nvidia-wheels" and "nlp brings a wheel" in finding.message
    assert "nlp requires engine requires toolkit requires nvidia-cublas" in finding.detail
    assert codes(lock("nvidia-cublas")) == []


def test_as_of_before_the_framework_is_blamed_although_an_index_lacks_dates(mirror, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", mirror.variables["STACKBUILD_PIP_INDEX"])
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", mirror.publish_bare_index())
    monkeypatch.delenv("STACKBUILD_PIP_INDEX")
    finding = refusal(as_of="2022-06-01")
    assert finding.code == "unresolvable"
    assert "mindspore==2.0.0 was not published until 2023-01-01" in finding.message
