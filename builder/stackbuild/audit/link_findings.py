"""Turns what failed to load into findings: one for each cause, as grave as its worst case."""

from __future__ import annotations

import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from stackbuild.audit.process import Problem
from stackbuild.audit.search import LIBRARY_PATH, Loaded, Mechanism
from stackbuild.audit.simulation import Simulation, Trouble
from stackbuild.audit.subject import Subject
from stackbuild.audit.wording import chain_of, shown_path, some_of
from stackbuild.findings import SEVERITIES, Finding, Severity, error
from stackbuild.versions import fields

# auditwheel gives this form of name to a library that it puts into a wheel.
_BUNDLED_NAME = re.compile(r"-[0-9a-f]{6,}[.-]")
_SHOWN_DIRECTORIES = 6


class LinkFindings:
    def __init__(self, subject: Subject, simulation: Simulation) -> None:
        self._subject = subject
        self._search, self._program = simulation.search, simulation.program
        self._troubles = simulation.outcome.troubles
        self._modules = Counter(module.package for module in simulation.outcome.modules)
        failing = {one.module for one in self._troubles if one.module and not one.after}
        self._failing = Counter(module.package for module in failing)

    def all(self) -> Iterator[Finding]:
        causes: dict[tuple[str, ...], list[tuple[Severity, Trouble]]] = {}
        for trouble in self._troubles:
            severity = self._severity(trouble)
            causes.setdefault(self._cause(trouble), []).append((severity, trouble))
        for cases in causes.values():
            cases.sort(key=lambda case: SEVERITIES.index(case[0]))
            severity, first = cases[0]
            finding = self._describe(first.problem, [trouble.problem for _, trouble in cases])
            lines = [finding.detail]
            modules = dict.fromkeys(one.module.relative for _, one in cases if one.module)
            if len(modules) > 1:
                lines.append(f"It stops {len(modules)} modules: {some_of(modules)}")
            if first.after:
                lines.append(f"This happens only if {first.after} is imported first.")
            elif severity != "error":
                lines.append(self._why_milder(first))
            yield replace(finding, severity=severity, detail="\n".join(filter(None, lines)))

    def _cause(self, trouble: Trouble) -> tuple[str, ...]:
        problem = trouble.problem
        if problem.kind in ("version", "symbol"):
            blamed = self._blamed(problem)
            return ("symbols", (blamed or problem.subject).real)
        if problem.kind == "processor" and trouble.module and not problem.subject.requester:
            return (problem.kind, trouble.module.package)
        if problem.is_absence and self._is_about_cann(trouble):
            return ("cann",)
        return (problem.kind, problem.subject.real or problem.subject.name)

    def _severity(self, trouble: Trouble) -> Severity:
        problem, module = trouble.problem, trouble.module
        role = self._subject.role_of(module.relative) if module else "essential"
        if role == "optional" or (role != "essential" and self._lacks_a_feature(trouble)):
            return "note"
        if trouble.severity:
            return trouble.severity
        if self._is_about_cann(trouble):
            return "warning"
        if module and role != "essential" and problem.kind == "missing":
            return self._gravity_of_absence(module.package, problem.subject.name)
        return "error"

    def _gravity_of_absence(self, package: str, name: str) -> Severity:
        """If most of a package's modules load, those that lack a library are likely optional."""
        failing, modules = self._failing[package], self._modules[package]
        library = self._subject.library(name)
        if library and library.kind == "cuda" and failing < modules:
            return "note" if 2 * failing <= modules else "warning"
        is_framework = any(row.module == package for row in self._subject.facts.imports)
        is_rare = is_framework or 4 * failing <= modules
        return "warning" if is_rare and not _BUNDLED_NAME.search(name) else "error"

    def _lacks_a_feature(self, trouble: Trouble) -> bool:
        """Whether its module lacks a library that only a feature needs, among any others."""
        own = (one.problem for one in self._troubles if one.module == trouble.module)
        libraries = (self._subject.library(one.subject.name) for one in own if one.is_absence)
        return any(library and library.kind == "optional" for library in libraries)

    def _is_about_cann(self, trouble: Trouble) -> bool:
        subject, one = self._subject, trouble.problem.subject
        paths = [link.path for link in (*one.chain(), *one.needs.values())]
        relative = [path.rpartition("-packages/")[2] for path in paths]
        library = subject.library(one.name)
        is_named = library and library.kind == "cann" and any("mindspore/" in p for p in relative)
        has_role = "cann" in map(subject.role_of, relative)
        return bool(is_named) or has_role or any(map(subject.is_in_cann, paths))

    def _why_milder(self, trouble: Trouble) -> str:
        if self._is_about_cann(trouble) and trouble.severity != "note":
            return "No real CANN has been audited yet, so this may be a false alarm."
        return "Only what uses this part fails; the rest loads."

    def _blamed(self, problem: Problem) -> Loaded | None:
        """The library that should have had the symbols."""
        subject = problem.subject
        if problem.provider or subject.binary is None:
            return problem.provider
        name, _, version = problem.names[0].partition("@")
        owners = [
            one for one, wanted in subject.binary.needed_versions.items() if version in wanted
        ]
        for need in subject.needs.values():
            library = self._subject.library(need.name)
            is_named = not version and library and name.startswith(library.symbols)
            if need.binary and (need.name in owners or is_named):
                return need
        if name.startswith(("Py", "_Py")):
            return self._program
        others = [need for need in subject.needs.values() if "libc.so" not in need.name]
        return others[0] if len(others) == 1 and others[0].binary else None

    def _describe(self, problem: Problem, cases: list[Problem]) -> Finding:
        subject, lines = problem.subject, chain_of(problem.subject)
        if problem.kind == "missing":
            return self._missing(subject, dict.fromkeys(case.subject.name for case in cases))
        if problem.candidate:
            path = posixpath.normpath(problem.candidate.path)
            if problem.candidate.binary and problem.kind == "processor":
                machine, own = problem.candidate.binary.machine, self._subject.machine
                message = f"{path} is for {machine}, not for {own}"
                fix = f"install the build for {own}"
                return error("wrong-processor", message, fix, detail="\n".join(lines[1:] and lines))
            message = f"{path} cannot be loaded: {problem.names[0]}"
            fix = "install the package that it belongs to again"
            return error("bad-binary", message, fix, detail="\n".join(lines[1:] and lines))
        return self._lacking(problem, cases)

    def _lacking(self, problem: Problem, cases: list[Problem]) -> Finding:
        subject, blamed = problem.subject, self._blamed(problem)
        lines = chain_of(subject)
        names = sorted({name for case in cases if case.kind == problem.kind for name in case.names})
        fix = f"use a build of {subject.filename} that was made for the libraries here"
        if blamed:
            if blamed is not self._program:
                lines.append(f"needs {blamed.filename}: {shown_path(blamed)}, by {blamed.how}")
                if blamed.requester is not subject:
                    first = (blamed.requester or self._program).filename
                    lines[-1] += f", already loaded for {first}"
            library = self._subject.library(blamed.filename)
            fix = f"use a {blamed.filename} of the release that {subject.filename} was built with"
            fix = (library and library.mismatch) or fix
            if blamed.how.mechanism is Mechanism.LIBRARY_PATH:
                fix = f"take {posixpath.dirname(blamed.path)} out of {LIBRARY_PATH}, or {fix}"
        lacks = f"{blamed.filename} lacks" if blamed else "nothing that is loaded has"
        if problem.kind == "version":
            newest = some_of(sorted(names, key=fields, reverse=True))
            message = f"{subject.filename} needs {newest}, which {lacks}"
            return error("missing-version", message, fix, detail="\n".join(lines))
        symbols = some_of([name.partition("@")[0] for name in names])
        message = f"{subject.filename} needs {symbols}, which {lacks}"
        return error("missing-symbol", message, fix, detail="\n".join(lines))

    def _missing(self, wanted: Loaded, names: dict[str, None]) -> Finding:
        requester, name = wanted.requester or self._program, wanted.name
        places = self._search.places(name, requester, self._program)
        directories = [
            posixpath.normpath(posixpath.dirname(p)) for _, paths in places for p in paths
        ]
        lines = [
            *chain_of(wanted),
            f"looked in: {some_of(dict.fromkeys(directories), _SHOWN_DIRECTORIES)}",
        ]
        verb = "opens" if wanted.is_opened else "needs"
        message = f"{requester.filename} {verb} {some_of(names)}, which cannot be found"
        if name in re.split("[ :]", self._subject.env.get("LD_PRELOAD", "")):
            message = f"LD_PRELOAD names {name}, which cannot be found"
            return error("missing-library", message, "correct LD_PRELOAD", detail=lines[-1])
        return error(
            "missing-library", message, self._way_to(name, directories), detail="\n".join(lines)
        )

    def _way_to(self, name: str, searched: list[str]) -> str:
        subject, files = self._subject, self._subject.files
        for directory in filter(None, map(files.real, searched)):
            if (node := files.node(f"{directory}/{name}")) and node.kind == "link":
                return f"{directory}/{name} is a link to {node.target}: put that file back"
        for directory in self._search.configured:
            if directory not in searched and files.at(f"{directory}/{name}"):
                return (
                    f"run ldconfig: {directory} has it and is in ld.so.conf, but the cache is stale"
                )
        for directory in searched if name.endswith(".so") else ():
            if versioned := [one for one in files.listing(directory) if one.startswith(f"{name}.")]:
                return f"add the name without a version: ln -s {versioned[0]} {directory}/{name}"
        library = subject.library(name)
        if library and library.apt:
            command = f"apt-get install {library.apt}"
            if subject.prefix:
                return f"install it; on Debian and Ubuntu: {command}"
            return f"add {library.apt} to packages.apt (in a Dockerfile: {command})"
        if copy := next((one for one in subject.python.libraries if one.filename == name), None):
            directory = posixpath.dirname(copy.path)
            return f"{directory} has it, and is not searched: add it to {LIBRARY_PATH}"
        if _BUNDLED_NAME.search(name):
            return "it came inside the wheel that needs it: install that package again"
        return (library and library.fix) or "add the package that has it"
