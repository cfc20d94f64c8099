"""Importing test results as evidence, and writing them as JUnit XML."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from stackbuild.api import BadInput, image_evidence
from stackbuild.smoke.junit import with_junit
from stackbuild.smoke.log_reader import DamagedReport, read_log
from stackbuild.smoke.report import report_of, reports_in
from tests.support.archives import make_tar
from tests.support.commands import codes, report, stackbuild
from tests.support.linker import write_image

PASSED = {"name": "train", "status": "passed", "summary": "it fell", "seconds": 1.5, "log": ""}
FAILED = {**PASSED, "name": "epochs", "status": "failed", "log": "TOKEN=secret \x1b[0m <&>"}
PRINTED = {
    "format": 1,
    "build_id": "abc",
    "device": "ascend",
    "cards": ["davinci0"],
    "driver": "23.0.rc1",
}


@pytest.fixture(autouse=True)
def image(own_directory, tmp_path, monkeypatch):
    monkeypatch.setenv("STACKBUILD_CACHE", str(tmp_path / "cache"))
    write_image("image.tar", [make_tar({"a": ""})], labels={"stackbuild.build-id": "abc"})


def import_log(text, encoding="utf-8"):
    Path("log").write_text(text, encoding)
    return image_evidence("image.tar", add=[Path("log")])


def printed(*checks, **more):
    return json.dumps({**PRINTED, "passed": True, "checks": checks, **more}, indent=2)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_report_in_a_jobs_log_is_kept_once_under_the_images_id(encoding):
    log = f"starting {{job}}\n{printed(PASSED)}\nepoch 1".replace("\n", "\r\n")
    import_log(log, encoding)
    result = import_log(log, encoding)
    (record,) = result.records
    assert (record.image_id, record.device, record.driver) == (
        result.image_id,
        "ascend",
        "23.0.rc1",
    )
    assert record.passed and "passed" in stackbuild("evidence", "image.tar").stdout


def test_a_pass_follows_from_the_checks_and_no_log_is_kept():
    for check in (FAILED, {**PASSED, "status": "not-run"}):
        result = import_log(printed(PASSED, check) + printed(PASSED))
        assert codes(result) == ["smoke-failed"] and not result.records[-1].passed
    assert not import_log(printed()).records[-1].passed
    assert "secret" not in json.dumps(report("evidence", "image.tar"))


@pytest.mark.parametrize(
    "text",
    [
        printed(PASSED, build_id="other"),
        printed(PASSED, complete=False),
        printed(PASSED, format=2),
        printed({**PASSED, "status": "not-run"}),
        "{}",
    ],
)
def test_reports_that_are_not_evidence_for_this_image(text):
    with pytest.raises(BadInput) as failure:
        import_log(text)
    assert codes(failure) == ["bad-evidence"] and image_evidence("image.tar").records == ()


def test_an_old_pass_that_is_added_again_stays_before_a_later_failure():
    for check in (PASSED, {**PASSED, "status": "failed"}, PASSED):
        result = import_log(printed(check))
    assert [record.passed for record in result.records] == [True, False]


def test_a_report_of_the_first_release():
    old = {"build_id": "abc", "device": "cpu", "passed": True, "checks": [PASSED]}
    assert import_log(json.dumps(old)).records[0].passed


def test_corrupt_evidence_does_not_count():
    import_log(printed(PASSED))
    next(Path("cache/evidence").glob("*/*.json")).write_text("{")
    result = image_evidence("image.tar")
    assert (result.records, codes(result)) == ((), ["bad-evidence"])


def rank_report(rank, *checks, ranks=2):
    return json.dumps(json.loads(printed(*checks or [PASSED], rank=rank, ranks=ranks, skipped=[])))


def refusal_of(text):
    with pytest.raises(BadInput) as failure:
        import_log(text)
    assert codes(failure) == ["bad-evidence"] and image_evidence("image.tar").records == ()
    return failure.value.findings[0]


@pytest.mark.parametrize("indent", [None, 2])
def test_a_report_that_lost_its_start_or_its_end_is_noticed_beside_a_pass(indent):
    whole = json.dumps(json.loads(printed(PASSED, FAILED, skipped=[])), indent=indent)
    starts = [whole[:length] for length in range(whole.index("1") + 1, len(whole))]
    ends = [whole[index:] for index in range(1, whole.rindex("}", 0, -1))]
    for part in (*starts, *ends):
        for log in (f"{printed(PASSED)}\n{part}\nRank 1 exited", f"{part}\n{printed(PASSED)}"):
            with pytest.raises(DamagedReport):
                read_log(log, "log")
    assert refusal_of(f"{rank_report(0)}\n{whole[:-60]}\nRank 1 exited with 1").where == "log:2"


@pytest.mark.parametrize(
    "damaged",
    [
        printed({**FAILED, "status": "fai1ed"}),
        printed(FAILED, device="asc"),
        printed(FAILED).replace('"checks"', '"chec"'),
        printed(FAILED).replace('"seconds"', 'W0101 NCCL WARN\n"seconds"'),
    ],
)
def test_a_damaged_report_is_not_skipped(damaged):
    assert "may hide a failure" in refusal_of(f"{printed(PASSED)}\n{damaged}").message


def test_other_json_in_a_log_is_no_damage():
    other = '{"format": 2, "a": 1} {"format": "pn {"image_id": 7, "bbox": [1, {"checks": 3}'
    assert import_log(f"{other}\n{printed(PASSED)}\n{other}").records[0].passed


@pytest.mark.parametrize(
    ("reports", "problem"),
    [
        ([rank_report(0)], "missing from rank 1"),
        ([rank_report(1)] * 2, "missing from rank 0"),
        ([rank_report(0), rank_report(1), rank_report(0, PASSED, PASSED)], "missing from rank 1"),
        ([rank_report(None)], "the number of reports is 1"),
        ([rank_report(3, ranks=10**12)], "rank 0, 1, 2, 4, 5, 6, 7, 8 and others"),
    ],
)
def test_a_job_needs_a_report_from_every_rank(reports, problem):
    assert refusal_of("\n".join(reports)).message.endswith(problem)


def test_the_ranks_of_a_job_may_be_in_several_files():
    files = {"0.json": rank_report(0), "1.json": rank_report(1), "log": rank_report(0)}
    for name, text in files.items():
        Path(name).write_text(text)
    assert image_evidence("image.tar", add=list(files)).records[0].passed


def test_junit():
    (one,) = reports_in(printed(PASSED, FAILED, skipped=[{"name": "float16", "reason": "no GPU"}]))
    with_junit(Path("junit.xml"), lambda: report_of(one, "sha256:0", "linux/arm64", "docker"))
    (suite,) = ElementTree.parse("junit.xml").getroot()
    assert [suite.get(key) for key in ("tests", "failures", "skipped")] == ["3", "1", "1"]
    assert [case[0].tag for case in suite.iter("testcase")] == ["system-out", "failure", "skipped"]
    assert suite.find("testcase/failure").text.endswith("<&>")
