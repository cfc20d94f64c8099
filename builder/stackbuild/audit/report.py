"""The audit's result: every judgement of one subject, gathered."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from stackbuild.audit.cann_findings import cann_findings
from stackbuild.audit.gpu_support import GpuFile, GpuSupport, SupportedGpus
from stackbuild.audit.link_findings import LinkFindings
from stackbuild.audit.path_findings import damage_findings, driver_findings, variable_findings
from stackbuild.audit.python_findings import python_findings
from stackbuild.audit.simulation import Simulation
from stackbuild.audit.subject import Subject
from stackbuild.audit.version_findings import VersionFindings
from stackbuild.findings import SEVERITIES, Finding


@dataclass(frozen=True)
class AuditReport:
    python: str | None
    machine: str
    # How many extension modules were tried.
    modules: int
    # For each name that was asked for, the files that answered.
    libraries: dict[str, list[str]]
    gpu_files: tuple[GpuFile, ...]
    runs_on: tuple[SupportedGpus, ...]
    findings: tuple[Finding, ...]

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> AuditReport:
        def rows(kind: Any, key: str) -> tuple[Any, ...]:
            values = (row.items() for row in data[key])
            return tuple(
                kind(**{k: tuple(v) if isinstance(v, list) else v for k, v in row})
                for row in values
            )

        kinds = {"gpu_files": GpuFile, "runs_on": SupportedGpus, "findings": Finding}
        values: dict[str, Any] = data | {key: rows(kind, key) for key, kind in kinds.items()}
        return cls(**values)


def audit(subject: Subject) -> AuditReport:
    simulation = Simulation(subject)
    outcome = simulation.run()
    gpus = GpuSupport(subject, simulation)
    findings = [
        *LinkFindings(subject, simulation).all(),
        *VersionFindings(subject, simulation).all(),
        *driver_findings(subject, simulation),
        *variable_findings(subject, simulation),
        *damage_findings(subject, simulation),
        *cann_findings(subject),
        *gpus.findings(),
        *python_findings(subject, outcome.modules),
    ]
    libraries: dict[str, set[str]] = {}
    for one in outcome.loaded.values():
        if "/" not in one.name and one is not simulation.program:
            libraries.setdefault(one.name, set()).add(one.real)
    return AuditReport(
        subject.python.interpreter,
        subject.machine,
        len(outcome.modules),
        {name: sorted(paths) for name, paths in sorted(libraries.items())},
        tuple(gpus.files),
        tuple(gpus.supported()),
        tuple(sorted(dict.fromkeys(findings), key=lambda one: SEVERITIES.index(one.severity))),
    )
