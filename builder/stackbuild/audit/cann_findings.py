"""Checks that the installed MindSpore accepts the installed CANN."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator

from stackbuild.accelerators.ascend.config import known_cann
from stackbuild.accelerators.ascend.image import ROOT
from stackbuild.audit.subject import Subject
from stackbuild.facts.rows import either, mismatch
from stackbuild.findings import Finding

_USUAL_HOMES = ("nnae/latest", "ascend-toolkit/latest", "latest", "cann")
_ACCEPTED_VERSIONS = re.compile(r"class AscendEnvChecker.*?self\.version = \[([^\]]*)\]", re.DOTALL)


def cann_findings(subject: Subject) -> Iterator[Finding]:
    """Report a CANN version that the installed MindSpore does not accept."""
    known = subject.python.distributions
    version, record = known.get("mindspore") or known.get("mindspore-ascend") or ("", "")
    path, internal = _installed(subject)
    if not version or not internal:
        return
    # The list in the wheel takes precedence over the compatibility data.
    check = subject.files.text(f"{posixpath.dirname(record)}/mindspore/run_check/_check_version.py")
    listed = _ACCEPTED_VERSIONS.search(check)
    release = subject.facts.release("mindspore", version)
    accepted = (
        re.findall(r"\d+\.\d+", listed[1]) if listed else [*release.accepts] if release else []
    )
    if not accepted or internal in accepted:
        return
    releases = known_cann(subject.facts)
    names = [fact.name for fact in releases if fact.internal == internal]
    message = f"MindSpore {version} does not accept the installed CANN {either(names) or internal}"
    compatible = [fact.name for fact in releases if fact.internal in accepted]
    fix = (
        f"install CANN {either(compatible)}"
        if compatible
        else "install the CANN version that this MindSpore was released with"
    )
    detail = f"{path} says {internal}, and MindSpore's own check accepts {either(accepted)}."
    is_certain = bool(listed or (release and release.confirmed))
    yield mismatch(is_certain, "cann-mismatch", message, fix, "", detail)


def _installed(subject: Subject) -> tuple[str, str | None]:
    """Return the path of the version.info that MindSpore would read, and its MAJOR.MINOR."""
    env = subject.env
    homes = [
        env.get("ASCEND_HOME_PATH"),
        posixpath.dirname(env.get("ASCEND_OPP_PATH", "").rstrip("/")),
    ]
    for home in filter(None, (*homes, *(f"{ROOT}/{name}" for name in _USUAL_HOMES))):
        for path in (f"{home}/{part}/version.info" for part in ("compiler", "fwkacllib")):
            if match := re.search(r"^Version=(\d+\.\d+)", subject.files.text(path), re.MULTILINE):
                return path, match[1]
    return "", None
