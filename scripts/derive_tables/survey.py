"""Derives the rows of one release, and sorts them into known, different and missing ones."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from packaging.specifiers import SpecifierSet
from packaging.version import Version
from pydantic import ValidationError

from derive_tables import differences
from derive_tables.builds import BuildReader
from derive_tables.index import Index, NotDerivable
from derive_tables.releases import pairing_row, projects_of, release_row
from stackbuild.facts.cuda import CudaBuild, CudaFramework
from stackbuild.facts.tables import Facts, Pairing, Release
from stackbuild.findings import BadInput

Row = Release | CudaBuild | Pairing

# MindSpore's wheels are on Huawei's servers, and its rows also name a CANN.
_FRAMEWORKS = ("torch", "jax", "paddle", "tensorflow")


@dataclass
class Comparison:
    """How the wheels of one release compare with the tables."""

    package: str
    version: Version
    reproduced: int = 0
    missing: list[Row] = field(default_factory=list)
    # What a person has to settle.
    problems: list[str] = field(default_factory=list)

    def record(self, found: Iterable[str]) -> None:
        """Count a row as reproduced, unless differences were found."""
        found = list(found)
        self.problems += found
        self.reproduced += not found


class Survey:
    """Compares releases on the index with the tables.

    With `all_binaries`, it reads the GPU code of every build, and otherwise only of missing ones.
    """

    def __init__(self, index: Index, facts: Facts, *, all_binaries: bool) -> None:
        self._index = index
        self._facts = facts
        self._all_binaries = all_binaries
        frameworks = [row for row in facts.cuda_frameworks if row.name in _FRAMEWORKS]
        # Each package that rows can be derived for, with its framework.
        self.packages = {name: row for row in frameworks for name in (row.name, *row.companions)}

    def releases(self, package: str) -> list[Version]:
        """Return a package's releases on the index, from the oldest that the tables have."""
        rows = [
            row for row in (*self._facts.releases, *self._facts.pairings) if row.package == package
        ]
        bounds = (bound for row in rows for bound in SpecifierSet(row.versions))
        oldest = min((Version(b.version.removesuffix(".*")) for b in bounds), default=Version("0"))
        is_framework = package == self.packages[package].name
        projects = projects_of(self._facts, package) if is_framework else [package]
        versions = {version for project in projects for version in self._index.releases(project)}
        return sorted(version for version in versions if version >= oldest)

    def compare(self, package: str, version: Version) -> Comparison:
        result, framework = Comparison(package, version), self.packages[package]
        try:
            if package == framework.name:
                self._compare_release(result)
                self._compare_builds(result, framework)
            else:
                self._compare_pairing(result, framework)
        except (NotDerivable, ValidationError, BadInput) as cause:
            # With only some of its rows, a release would count as known and look incomplete.
            result.missing.clear()
            result.problems.append(f"its rows cannot be derived: {cause}")
        return result

    def _compare_release(self, result: Comparison) -> None:
        derived = release_row(self._index, self._facts, result.package, result.version)
        listed = self._facts.release(result.package, str(result.version))
        if derived and listed:
            result.record(differences.of_release(listed, derived, result.version))
        elif derived:
            result.missing.append(derived)

    def _compare_pairing(self, result: Comparison, cuda_framework: CudaFramework) -> None:
        framework = self._facts.framework(cuda_framework.name)
        derived = pairing_row(self._index, framework, result.package, result.version)
        rows = (r for r in self._facts.pairings if r.is_about(result.package, str(result.version)))
        listed = next(rows, None)
        if derived and listed:
            releases = self._index.releases(framework.distribution)
            result.record(differences.of_pairing(listed, derived, releases))
        elif derived:
            result.missing.append(derived)

    def _compare_builds(self, result: Comparison, framework: CudaFramework) -> None:
        rows = [
            r for r in self._facts.cuda_builds if r.is_about(result.package, str(result.version))
        ]
        listed = {row.cuda: row for row in reversed(rows)}
        defaults = {cuda for cuda, row in listed.items() if row.default_on}
        reader = BuildReader(self._index, self._facts, framework)
        builds = reader.builds(result.version)
        for cuda in sorted(defaults - {build.row.cuda for build in builds}):
            result.problems.append(f"CUDA {cuda} is the table's default, but not on the index")
        for build in builds:
            cuda = build.row.cuda
            if cuda in listed:
                derived = reader.with_gpu_code(build) if self._all_binaries else build.row
                result.record(differences.of_build(listed[cuda], derived))
            elif build.row.default_on and defaults:
                # A second default would change what the existing stacks of this release get.
                result.problems.append(f"CUDA {cuda} is the index's default, but has no row")
            else:
                result.missing.append(reader.with_gpu_code(build))
            if all(toolkit.version != cuda for toolkit in self._facts.cuda_toolkits):
                result.problems.append(f"CUDA {cuda} needs a row in cuda_toolkits, with its driver")
