"""Turns load failures into findings: one for each cause, with the severity of its worst case."""

from __future__ import annotations

import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from stackbuild.audit.process import Problem
from stackbuild.audit.search import LIBRARY_PATH, Loaded, Mechanism
from stackbuild.audit.simulation import Failure, Simulation
from stackbuild.audit.subject import Subject
from stackbuild.audit.wording import chain_of, shown_path, some_of
from stackbuild.findings import SEVERITIES, Finding, Severity, error
from stackbuild.versions import fields

# auditwheel adds such a hash to the name of each library that it bundles into a wheel.
_BUNDLED_NAME = re.compile(r"-[0-9a-f]{6,}[.-]")
_SHOWN_DIRECTORIES = 6


class LinkFindings:
    """The findings about libraries and symbols that the simulated loader could not load."""

    def __init__(self, subject: Subject, simulation: Simulation) -> None:
        self._subject = subject
        self._search, self._program = simulation.search, simulation.program
        self._failures = simulation.outcome.failures
        self._modules = Counter(module.package for module in simulation.outcome.modules)
        failing = {one.module for one in self._failures if one.module and not one.after}
        self._failing = Counter(module.package for module in failing)

    def all(self) -> Iterator[Finding]:
        """Yield one finding for each cause of failure."""
        causes: dict[tuple[str, ...], list[tuple[Severity, Failure]]] = {}
        for failure in self._failures:
            severity = self._severity(failure)
            causes.setdefault(self._cause(failure), []).append((severity, failure))
        for cases in causes.values():
            cases.sort(key=lambda case: SEVERITIES.index(case[0]))
            severity, first = cases[0]
            finding = self._describe(first.problem, [failure.problem for _, failure in cases])
            lines = [finding.detail]
            modules = dict.fromkeys(one.module.relative for _, one in cases if one.module)
            if len(modules) > 1:
                lines.append(f"It affects {len(modules)} modules: {some_of(modules)}")
            if first.after:
                lines.append(f"This happens only if {first.after} is imported first.")
            elif severity != "error":
                lines.append(self._why_not_an_error(first))
            yield replace(finding, severity=severity, detail="\n".join(filter(None, lines)))

    def _cause(self, failure: Failure) -> tuple[str, ...]:
        problem = failure.problem
        if problem.kind in ("version", "symbol"):
            blamed = self._blamed(problem)
            return ("symbols", (blamed or problem.subject).real)
        if problem.kind == "architecture" and failure.module and not problem.subject.requester:
            return (problem.kind, failure.module.package)
        if problem.is_absence and self._is_about_cann(failure):
            return ("cann",)
        return (problem.kind, problem.subject.real or problem.subject.name)

    def _severity(self, failure: Failure) -> Severity:
        problem, module = failure.problem, failure.module
        role = self._subject.role_of(module.relative) if module else "essential"
        if role == "optional" or (role != "essential" and self._lacks_a_feature(failure)):
            return "note"
        if failure.severity:
            return failure.severity
        if self._is_about_cann(failure):
            return "warning"
        if module and role != "essential" and problem.kind == "missing":
            return self._severity_of_absence(module.package, problem.subject.name)
        return "error"

    def _severity_of_absence(self, package: str, name: str) -> Severity:
        """Return the severity of a missing library that some modules of `package` need.

        If most of the package's modules load, those that lack a library are probably optional.
        """
        failing, modules = self._failing[package], self._modules[package]
        library = self._subject.library(name)
        if library and library.kind == "cuda" and failing < modules:
            return "note" if 2 * failing <= modules else "warning"
        is_framework = any(row.module == package for row in self._subject.facts.imports)
        is_rare = is_framework or 4 * failing <= modules
        return "warning" if is_rare and not _BUNDLED_NAME.search(name) else "error"

    def _lacks_a_feature(self, failure: Failure) -> bool:
        """Return whether any library that the module lacks is for an optional feature."""
        own = (one.problem for one in self._failures if one.module == failure.module)
        libraries = (self._subject.library(one.subject.name) for one in own if one.is_absence)
        return any(library and library.kind == "optional" for library in libraries)

    def _is_about_cann(self, failure: Failure) -> bool:
        subject, one = self._subject, failure.problem.subject
        paths = [link.path for link in (*one.chain(), *one.needs.values())]
        relative = [path.rpartition("-packages/")[2] for path in paths]
        library = subject.library(one.name)
        is_named = library and library.kind == "cann" and any("mindspore/" in p for p in relative)
        has_role = "cann" in map(subject.role_of, relative)
        return bool(is_named) or has_role or any(map(subject.is_in_cann, paths))

    def _why_not_an_error(self, failure: Failure) -> str:
        if self._is_about_cann(failure) and failure.severity != "note":
            return "The audit has not been tested on a real CANN, so this may be a false alarm."
        return "Only code that uses this library fails. Everything else loads."

    def _blamed(self, problem: Problem) -> Loaded | None:
        """Return the library that should have defined the missing symbols, if it is known."""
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
            # A chain of one line would only repeat the message.
            detail = "\n".join(lines) if len(lines) > 1 else ""
            if problem.candidate.binary and problem.kind == "architecture":
                machine, own = problem.candidate.binary.machine, self._subject.machine
                message = f"{path} is built for {machine}, not for {own}"
                fix = f"install the build for {own}"
                return error("wrong-processor", message, fix, detail=detail)
            message = f"{path} cannot be loaded: {problem.names[0]}"
            fix = "reinstall the package that it belongs to"
            return error("bad-binary", message, fix, detail=detail)
        return self._missing_symbols(problem, cases)

    def _missing_symbols(self, problem: Problem, cases: list[Problem]) -> Finding:
        subject, blamed = problem.subject, self._blamed(problem)
        lines = chain_of(subject)
        names = sorted({name for case in cases if case.kind == problem.kind for name in case.names})
        fix = f"use a build of {subject.filename} that matches the installed libraries"
        if blamed:
            if blamed is not self._program:
                lines.append(f"needs {blamed.filename}: {shown_path(blamed)}, by {blamed.how}")
                if blamed.requester is not subject:
                    first = (blamed.requester or self._program).filename
                    lines[-1] += f", already loaded for {first}"
            library = self._subject.library(blamed.filename)
            fix = f"use the version of {blamed.filename} that {subject.filename} was built with"
            fix = (library and library.mismatch) or fix
            if blamed.how.mechanism is Mechanism.LIBRARY_PATH:
                fix = f"remove {posixpath.dirname(blamed.path)} from {LIBRARY_PATH}, or {fix}"
        lacks = f"{blamed.filename} lacks" if blamed else "no loaded library defines"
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
            "missing-library",
            message,
            self._fix_for_missing(name, directories),
            detail="\n".join(lines),
        )

    def _fix_for_missing(self, name: str, searched: list[str]) -> str:
        subject, files = self._subject, self._subject.files
        for directory in filter(None, map(files.real, searched)):
            if (node := files.node(f"{directory}/{name}")) and node.kind == "link":
                return f"{directory}/{name} is a link to {node.target}: restore that file"
        for directory in self._search.configured:
            if directory not in searched and files.at(f"{directory}/{name}"):
                return (
                    f"run ldconfig: {directory} has it and is in ld.so.conf, but the cache is stale"
                )
        if name.endswith(".so"):
            for directory in searched:
                versioned = [one for one in files.listing(directory) if one.startswith(f"{name}.")]
                if versioned:
                    return f"add an unversioned link: ln -s {versioned[0]} {directory}/{name}"
        library = subject.library(name)
        if library and library.apt:
            command = f"apt-get install {library.apt}"
            if subject.prefix:
                return f"install it; on Debian and Ubuntu: {command}"
            return f"add {library.apt} to packages.apt (in a Dockerfile: {command})"
        if copy := next((one for one in subject.python.libraries if one.filename == name), None):
            directory = posixpath.dirname(copy.path)
            return f"{directory} has it, but is not searched: add it to {LIBRARY_PATH}"
        if _BUNDLED_NAME.search(name):
            return "it is bundled in the wheel that needs it: reinstall that package"
        return (library and library.fix) or "add the package that provides it"
