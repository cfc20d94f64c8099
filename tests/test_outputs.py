"""An output option replaces only stackbuild's own output of the same kind."""

from pathlib import Path

import pytest

from stackbuild.api import BadInput, build_stacks, bundle_stack, propose_updates, write_report
from stackbuild.outputs import Output, kind_of, require_replaceable
from stackbuild.smoke.junit import with_junit
from stackbuild.smoke.report import SmokeReport
from tests.support.commands import codes
from tests.support.linker import write_image
from tests.support.plans import stack_with_shipped_lock

REPORT = SmokeReport(image_id="", platform="", device="cpu", runtime="", checks=(), findings=())
COMMANDS = {
    "build": lambda path: build_stacks("stack.yaml", output=path, offline=True),
    "bundle": lambda path: bundle_stack("stack.yaml", path, offline=True),
    "report": lambda path: write_report("a.tar", output=path),
    "propose": lambda path: propose_updates("unlocked.yaml", output=path),
    "junit": lambda path: with_junit(Path(path), lambda: REPORT),
}


@pytest.fixture(autouse=True)
def inputs():
    Path("unlocked.yaml").write_bytes(stack_with_shipped_lock().read_bytes())
    write_image("a.tar", [])


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("name", ["stack.yaml", "stack.lock"])
def test_no_output_replaces_another_file(command, name):
    before = Path(name).read_bytes()
    with pytest.raises(BadInput) as failure:
        COMMANDS[command](name)
    assert codes(failure) == ["usage"] and Path(name).read_bytes() == before


@pytest.mark.parametrize(
    ("command", "kind"),
    [("report", Output.CATALOGUE), ("propose", Output.PROPOSAL), ("junit", Output.JUNIT)],
)
def test_an_output_replaces_an_empty_file_and_its_own_kind_only(command, kind):
    Path("out").touch()
    COMMANDS[command]("out")
    COMMANDS[command]("out")
    assert kind_of(Path("out")) is kind
    with pytest.raises(BadInput):
        require_replaceable(Path("out"), Output.IMAGE)
