"""Finds the known bounds that a set of resolved packages breaks."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress

from packaging.requirements import Requirement

from stackbuild.check.checked import CheckedStack
from stackbuild.check.needs import applying, distribution_of, versions_in
from stackbuild.facts.bounds import BinaryBound, Bound
from stackbuild.facts.rows import within
from stackbuild.fetch.downloads import CONNECTIONS
from stackbuild.findings import BadInput
from stackbuild.lockfile.locked_file import LockedFile
from stackbuild.resolve.python.wheel_files import WheelFiles
from stackbuild.stack.pip_entries import project_of
from stackbuild.workspace import Workspace


class KnownBounds:
    """The bounds of one stack and platform, from the tables and from the wheels' own binaries."""

    def __init__(self, workspace: Workspace, checked: CheckedStack, files: WheelFiles) -> None:
        self._workspace = workspace
        self._checked = checked
        self._files = files

    def broken_by(
        self, versions: Mapping[str, str], wheels: Sequence[LockedFile], fixed: Collection[str]
    ) -> list[Bound]:
        """Return the broken bounds, in the order of the tables.

        `fixed` names the packages that come from one particular file. Such a file can be another
        build than the index's, so the bounds on CUDA do not apply to it.
        """
        platform = str(self._files.target.platform)
        rows = [
            row
            for row in self._checked.facts.bounds
            if not row.platforms or platform in row.platforms
            if not (row.other == "cuda" and row.package in fixed)
        ]
        rows += self._of_needs(versions)
        for rule in self._checked.facts.binary_bounds:
            rows += self._of_binaries(rule, versions, wheels)
        return [row for row in rows if row.is_broken_by(versions)]

    def _of_needs(self, versions: Mapping[str, str]) -> Iterator[Bound]:
        """Yield the constraints of `needs` that `check` cannot judge without a resolution."""
        checked = self._checked
        for need in applying(checked.facts.needs, checked.stack, versions):
            if need.constrain and need.package not in versions_in(checked, {}):
                yield Bound(
                    package=need.package,
                    versions=need.versions,
                    needs=need.constrain,
                    why=need.why,
                    source=need.source,
                    confirmed=need.confirmed,
                )

    def _of_binaries(
        self, rule: BinaryBound, versions: Mapping[str, str], wheels: Sequence[LockedFile]
    ) -> list[Bound]:
        other, allowed = project_of(rule.needs), str(Requirement(rule.needs).specifier)
        if other not in versions or within(versions[other], allowed):
            return []
        reader, markers = self._files.contents, self._files.target.markers

        def matches(wheel: LockedFile) -> bool:
            # A wheel that cannot be read is reported later, if it is still in the result.
            with suppress(BadInput):
                required = reader.of(wheel).requirements(markers)
                if any(project_of(one.name) == other for one in required):
                    found = reader.text_beside(wheel, rule.marker, (rule.has, rule.lacks))
                    return found == [rule.has]
            return False

        # The framework has its own facts, and its wheel and NVIDIA's are too large to search.
        compiled = [
            wheel
            for wheel in wheels
            if wheel.size and not wheel.filename.endswith("-any.whl")
            if wheel.name != distribution_of(self._checked) and not wheel.name.startswith("nvidia-")
        ]
        results = self._workspace.map(matches, compiled, CONNECTIONS)
        pairs = zip(compiled, results, strict=True)
        return [rule.of(wheel.name, wheel.version) for wheel, is_match in pairs if is_match]
