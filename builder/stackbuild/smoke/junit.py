"""Writes a smoke test report as JUnit XML, for CI systems to display."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path
from xml.etree import ElementTree

from stackbuild.fileio import write_atomically
from stackbuild.findings import StackbuildError, explaining_os_errors, redact
from stackbuild.outputs import Output, require_replaceable
from stackbuild.smoke.report import Check, SmokeReport

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_ELEMENTS = {"failed": "failure", "not-run": "error"}


def with_junit(path: Path | None, run: Callable[[], SmokeReport]) -> SmokeReport:
    """Call `run`, and write its report to `path` if one is given.

    The file is also written if the tests cannot start, so that an earlier pass does not remain.
    """
    # CI jobs often give every tool's report the same name.
    if path and path.suffix != ".xml":
        require_replaceable(path, Output.JUNIT, "--junit")
    try:
        report = run()
    except StackbuildError as failure:
        check = Check("start", "not-run", failure.findings[0].message, log=str(failure))
        not_started = SmokeReport(
            image_id="", platform="", device="", runtime="", checks=(check,), findings=()
        )
        _write(path, not_started)
        raise
    _write(path, report)
    return report


@explaining_os_errors()
def _write(path: Path | None, report: SmokeReport) -> None:
    if path is None:
        return

    def add(
        parent: ElementTree.Element, tag: str, text: str = "", **values: object
    ) -> ElementTree.Element:
        attributes = {name: _NOT_XML.sub("?", str(value)) for name, value in values.items()}
        element = ElementTree.SubElement(parent, tag, attributes)
        element.text = _NOT_XML.sub("?", redact(text)) or None
        return element

    root, statuses = ElementTree.Element("testsuites"), [check.status for check in report.checks]
    name = f"stackbuild.{report.device}".rstrip(".")
    suite = add(
        root,
        "testsuite",
        name=name,
        tests=len(report.checks) + len(report.skipped),
        failures=statuses.count("failed"),
        errors=statuses.count("not-run"),
        skipped=len(report.skipped),
        time=round(sum(check.seconds for check in report.checks), 1),
    )
    properties = add(suite, "properties")
    about = {"image_id": report.image_id, "cards": ", ".join(report.cards), "driver": report.driver}
    for key, value in about.items():
        if value:
            add(properties, "property", name=key, value=value)
    for check in report.checks:
        case = add(suite, "testcase", classname=name, name=check.name, time=check.seconds)
        if check.status in _ELEMENTS:
            add(case, _ELEMENTS[check.status], check.log, message=check.summary)
        else:
            add(case, "system-out", check.summary)
    for skipped in report.skipped:
        add(
            add(suite, "testcase", classname=name, name=skipped.name),
            "skipped",
            message=skipped.reason,
        )
    ElementTree.indent(root)
    write_atomically(path, ElementTree.tostring(root, "utf-8", xml_declaration=True) + b"\n")
