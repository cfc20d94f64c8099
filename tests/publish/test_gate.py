"""The gate opens only for the image that was audited and tested, and records what was proved."""

import json
import subprocess
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner

from stackbuild.api import BadInput, Fault, Proof, image_evidence, promote_image, push_image
from stackbuild.cli.main import cli
from stackbuild.publish.gate import proof_of, verdict_of_tests
from stackbuild.runtime.interface import Command
from stackbuild.smoke import in_image
from stackbuild.smoke.evidence import evidence_record, keep_record
from stackbuild.smoke.report import Check, SmokeReport
from tests.support.commands import codes, report, stackbuild
from tests.support.registry import Proxy, as_swr
from tests.support.small_images import derive, write_archive, write_smoke_report, write_trainer

pytestmark = pytest.mark.usefixtures("publishing")

# The audit finds the error `no-python` in an image with this file.
BROKEN = {"usr/bin/python3": ("symlink", "gone")}
PASSED = {"name": "train", "status": "passed", "summary": "", "seconds": 1.0}


@pytest.fixture
def target(registry, name):
    return f"{registry.host}/{name}:1.0"


@pytest.fixture
def run_test(monkeypatch):
    """Return a function that runs `test --json`, in a mock runtime whose checks pass."""
    printed = json.dumps({"build_id": "any", "device": "cpu", "checks": [PASSED]})

    @contextmanager
    def started(root, command, cancellation, **streams):
        with subprocess.Popen(["echo", printed], **streams) as process:
            yield process

    command = Command(argv=["true"], env={})
    monkeypatch.setattr(
        in_image, "prepared_command", lambda *_: nullcontext((None, command, "sandbox"))
    )
    monkeypatch.setattr(in_image, "started", started)

    def run(*words):
        result = CliRunner().invoke(cli, ["test", *words, "--json"], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        Path("test.json").write_text(result.stdout)
        return json.loads(result.stdout)

    return run


def refusal(function, *arguments, **options):
    with pytest.raises(Fault) as caught:
        function(*arguments, **options)
    return caught.value.findings


def record_in(directory):
    (path,) = Path(directory).glob("*.evidence.json")
    return json.loads(path.read_text())


def write_child(workspace):
    parent = write_trainer(workspace)["amd64"]
    child = derive(workspace, parent, "RUN pip uninstall -y jaxlib", {"changed": ""})
    write_archive(workspace, "child.tar", [child])
    return parent, child


def candidate_of(target, **options):
    pushed = push_image("image.tar", target, candidate=True, **options)
    return f"{pushed.name}:{pushed.tags[0]}"


def test_a_child_is_not_published_on_its_parents_report(workspace, target):
    parent, _ = write_child(workspace)
    smoke = write_smoke_report(parent)
    findings = refusal(push_image, "child.tar", target, evidence=smoke)
    assert [one.code for one in findings] == ["bad-evidence", "untested"]
    assert "--candidate" not in findings[1].fix
    pushed = push_image("child.tar", target, candidate=True)
    assert codes(pushed) == ["untested", "derived-image"]
    findings = refusal(promote_image, pushed.reference, tags="1.0", evidence=smoke)
    assert [one.code for one in findings] == ["bad-evidence", "untested"]
    assert codes(report("evidence", "child.tar", "--add", smoke, status=2)) == ["bad-evidence"]
    assert push_image("image.tar", target, evidence=smoke).status == "tested"


def test_a_report_that_an_earlier_release_stored_for_a_child_does_not_count(workspace, target):
    _, child = write_child(workspace)
    checks = (Check("train", "passed"),)
    run = SmokeReport(child.id, "linux/amd64", "cpu", "brought back", checks, ())
    keep_record(workspace, evidence_record(child, run))
    assert len(image_evidence("child.tar").records) == 1
    assert "since it was changed" in refusal(push_image, "child.tar", target)[0].message


def test_a_child_that_was_tested_is_published_without_its_parents_sbom(workspace, target, run_test):
    write_child(workspace)
    run_test("child.tar")
    result = push_image("child.tar", target, records="out")
    assert (result.status, codes(result)) == ("tested", ["derived-image"])
    assert [path.suffixes[0] for path in result.files] == [".evidence"]
    stackbuild("report", "child.tar")
    assert "was changed after stackbuild built it" in Path("report.html").read_text()


def test_results_from_a_child_do_not_count_for_its_parent(workspace, run_test):
    parent, _ = write_child(workspace)
    stored = Path(run_test("child.tar")["evidence"]).read_text()
    Path("job.log").write_text(f"the stored result:\n{stored}")
    smoke = write_smoke_report(parent, installed_later=["setuptools-69.0"])
    for path in (smoke, "test.json", "job.log"):
        with pytest.raises(BadInput, match=r"another image|did not install: setuptools"):
            image_evidence("image.tar", add=path)


def test_two_images_with_one_build_id_do_not_share_a_report(workspace, target):
    first = write_trainer(workspace, "first.tar", contents={"random": "1"})["amd64"]
    write_trainer(workspace, contents={"random": "2"})
    assert codes(image_evidence("first.tar", add=write_smoke_report(first))) == []
    assert (
        "was imported for"
        in refusal(push_image, "image.tar", target, evidence="smoke.json")[0].message
    )
    other = write_smoke_report(first, checks=[{**PASSED, "seconds": 2}])
    assert codes(push_image("image.tar", target, evidence=other)) == ["weak-evidence"]


def test_an_image_that_fails_its_audit_is_not_published_as_tested(workspace, target, monkeypatch):
    smoke = write_smoke_report(write_trainer(workspace, contents=BROKEN)["amd64"])
    (finding,) = refusal(push_image, "image.tar", target, evidence=smoke)
    assert (finding.code, finding.message) == ("untested", "it failed its audit (no-python)")
    assert report("report", "image.tar")["images"][0]["tests"] == "failed"
    assert "It failed its audit (no-python)" in Path("report.html").read_text()

    assert push_image("image.tar", target, untested=True, records="out").status == "untested"
    record = record_in("out")
    assert (record["status"], record["proved"]["audit"]) == ("untested", "failed")
    monkeypatch.setenv("STACKBUILD_CACHE", "elsewhere")
    assert "failed its audit" in image_evidence(target).findings[0].message
    assert "failed its audit" in refusal(promote_image, target, tags="2")[0].message


def test_a_waived_error_passes_and_is_recorded(workspace, target):
    image = write_trainer(workspace, contents=BROKEN, waive={"no-python": "it is mounted"})["amd64"]
    result = push_image("image.tar", target, evidence=write_smoke_report(image), records="out")
    assert (result.status, record_in("out")["audit"]["waived"]) == ("tested", ["no-python"])


@pytest.mark.parametrize("files", [None, BROKEN], ids=["sound", "broken"])
@pytest.mark.parametrize("route", ["attached", "records", "none"])
def test_promote_pulls_layers_only_without_a_record_of_the_audit(
    workspace, registry, name, monkeypatch, route, files
):
    image = write_trainer(workspace, contents=files)["amd64"]
    evidence, swr = [write_smoke_report(image)], route != "attached"
    with Proxy(registry.host, as_swr if swr else lambda *_: None) as proxy:
        candidate = candidate_of(f"{proxy.host}/{name}:1.0", swr=swr, records="out")
        monkeypatch.setenv("STACKBUILD_CACHE", "elsewhere")
        proxy.requests.clear()
        options = {"swr": swr, "evidence": [*evidence, "out"] if route == "records" else evidence}
        if files:
            assert "failed its audit" in refusal(promote_image, candidate, **options)[-1].message
        else:
            assert promote_image(candidate, **options).images[0].proved.audit == "passed"
    was_pulled = any(image.layers[0].sha256 in request.path for request in proxy.requests)
    assert was_pulled == (route == "none")
    assert ("1.0" in registry.tags(name)) == (not files)


def test_a_candidate_that_failed_its_audit_gets_a_warning(workspace, target):
    write_trainer(workspace, contents=BROKEN)
    assert codes(push_image("image.tar", target, candidate=True)) == ["untested"]


@pytest.mark.parametrize("length", [0, -60], ids=["empty", "cut short"])
def test_a_directory_with_a_ranks_damaged_file_is_refused(workspace, target, length):
    image = write_trainer(workspace)["amd64"]
    Path("job").mkdir()
    job = {"ranks": 2} if length == 0 else {}
    write_smoke_report(image, "job/smoke.rank0.json", rank=0, **job)
    failed = write_smoke_report(image, "job/smoke.rank1.json", "failed", rank=1, **job)
    failed.write_text(failed.read_text()[:length])
    result = report("push", "image.tar", target, "--evidence=job", status=2)
    assert codes(result) == ["bad-evidence"]


def test_a_pass_with_a_volume_does_not_open_the_gate(workspace, target, run_test, monkeypatch):
    write_trainer(workspace)
    Path("flag").touch()
    assert codes(run_test("image.tar", "-v", "flag:/flag")) == ["weak-evidence"]
    assert "with volumes at /flag" in stackbuild("evidence", "image.tar").stdout
    assert report("report", "image.tar")["images"][0]["tests"] == "untested"
    for cache in ("cache", "elsewhere"):
        monkeypatch.setenv("STACKBUILD_CACHE", cache)
        (finding,) = refusal(push_image, "image.tar", target, evidence="test.json")
        assert finding.message == "it passed only with volumes mounted (/flag)"
    run_test("image.tar")
    assert push_image("image.tar", target).status == "tested"


def test_the_output_of_test_is_the_same_run_on_any_host(workspace, target, run_test, monkeypatch):
    write_child(workspace)
    run_test("child.tar")
    (here,) = image_evidence("child.tar", add="test.json").records
    monkeypatch.setenv("STACKBUILD_CACHE", "elsewhere")
    assert push_image("child.tar", target, evidence="test.json").status == "tested"
    assert [one.run_id for one in image_evidence("child.tar").records] == [here.run_id]
    run_test("child.tar", "--check=train")
    with pytest.raises(BadInput, match="--check"):
        image_evidence("child.tar", add="test.json")


def test_the_record_says_what_was_proved(workspace, target):
    image = write_trainer(workspace, device="cuda")["amd64"]
    old = write_smoke_report(image, cards=["A100"])
    text = stackbuild("push", "image.tar", target, "--evidence", old).stdout
    assert "audit passed, imports not checked, tests passed on cuda" in text

    skipped = [{"name": name, "reason": "why"} for name in ("imports:cv2", "all-reduce")]
    checks = [PASSED, {**PASSED, "name": "imports"}]
    new = write_smoke_report(image, cards=["H100"] * 2, checks=checks, skipped=skipped)
    push_image("image.tar", target, evidence=new, records="out")
    assert record_in("out")["proved"] == {
        "audit": "passed",
        "imports": "passed",
        "imports_skipped": ["cv2"],
        "device": "cuda",
        "cards": ["A100", "H100"],
    }


def test_a_failure_proves_no_device(workspace):
    image = write_trainer(workspace)["amd64"]
    smoke = write_smoke_report(image, checks=[{**PASSED, "name": "imports", "status": "failed"}])
    records = image_evidence("image.tar", add=smoke).records
    assert proof_of(image, records, None) == Proof("not-checked", "failed", (), None, ())


def test_a_pass_in_the_sandbox_does_not_clear_a_failure_in_docker(workspace):
    image = write_trainer(workspace)["amd64"]
    records = []
    for runtime, status, is_open in [
        ("docker", "failed", False),
        ("sandbox", "passed", False),
        ("docker", "passed", True),
    ]:
        checks = (Check("service", status, ""),)
        result = SmokeReport(image.id, "linux/amd64", "cpu", runtime, checks, ())
        record = evidence_record(image, result)
        records.append(record.model_copy(update={"time": str(len(records))}))
        verdict = verdict_of_tests(image, records)
        assert verdict.is_open == is_open and ("--runtime docker" in verdict.reason) != is_open


def test_an_image_with_a_health_check_is_pushed_in_dockers_format(workspace, target):
    image = write_trainer(workspace)["amd64"]
    config = image.config
    config["config"]["Healthcheck"] = {"Test": ["CMD", "true"]}
    write_archive(workspace, "image.tar", [replace(image, config_json=json.dumps(config).encode())])
    assert "docker" in push_image("image.tar", target, untested=True).media_type
