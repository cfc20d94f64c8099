"""What an earlier release wrote opens whole. The files under released/ are never edited."""

import json
from pathlib import Path

import pytest

from stackbuild.api import lock_stack, render_stack
from stackbuild.bundle.reader import opened_stack
from stackbuild.lookup.plans import plans_for
from stackbuild.publish.record import PublishedRecord
from stackbuild.smoke.evidence import Evidence
from stackbuild.smoke.report import report_of, reports_in

RELEASED = Path(__file__).with_name("released")
STACKS = sorted(RELEASED.glob("*/*.yaml"))


@pytest.mark.parametrize("path", STACKS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_released_stack_and_its_lock_are_current(path):
    lock = path.with_suffix(".lock").read_bytes()
    assert lock_stack(path, check=True).lock.as_bytes() == lock
    rendered = render_stack(path, Path("out"), dockerfile_only=True, locked=True, offline=True)
    assert "FROM base" in rendered.dockerfile.read_text()


@pytest.mark.parametrize(
    "path", sorted(RELEASED.glob("*/evidence.json")), ids=lambda path: path.parent.name
)
def test_released_evidence_and_reports_open_whole(path):
    assert Evidence.model_validate_json(path.read_bytes()).model_dump(mode="json") == json.loads(
        path.read_bytes()
    )
    (printed,) = reports_in(path.with_name("smoke-report.json").read_text())
    assert report_of(printed, "", "linux/amd64", "").passed


@pytest.mark.parametrize("path", sorted(RELEASED.glob("*/*.bundle")), ids=lambda p: p.parent.name)
def test_a_released_bundle_opens_whole(path, workspace):
    [plan], _ = plans_for(workspace, [path], None, locked=True, accept_eula=False)
    assert all(workspace.cache.checked_blob(file.sha256) for file in plan.lock.files)
    (script,) = opened_stack(workspace, path).parent.rglob("train.py")
    assert script.read_text() == "print('training')"


@pytest.mark.parametrize(
    "path", sorted(RELEASED.glob("*/published-record.json")), ids=lambda path: path.parent.name
)
def test_a_released_published_record_opens_whole(path):
    record = PublishedRecord.model_validate_json(path.read_bytes())
    assert record.model_dump(mode="json") == json.loads(path.read_bytes())
