"""Resolves Python, its packages and CUDA's libraries for one platform, and checks the result."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from stackbuild.accelerators.cuda.config import choose_cuda
from stackbuild.check.checked import Checked
from stackbuild.check.needs import omitted_paths, wanted_by
from stackbuild.check.waivers import with_waivers
from stackbuild.findings import Fault, Finding, has_errors
from stackbuild.lockfile.locked_file import LockedFile
from stackbuild.packages.python_target import Target
from stackbuild.platforms import Platform
from stackbuild.resolve.conda import CondaResolver, Records, locked_files
from stackbuild.resolve.cuda.resolver import CudaResolver
from stackbuild.resolve.python.build_environments import BuildEnvironments
from stackbuild.resolve.python.conflicts import file_conflicts, installed_files
from stackbuild.resolve.python.part import PythonPart
from stackbuild.resolve.python.wheels import WheelResolver
from stackbuild.workspace import Workspace


class PythonResolver:
    def __init__(
        self,
        workspace: Workspace,
        checked: Checked,
        conda: CondaResolver,
        platform: Platform,
        glibc: str,
        conda_pins: Collection[LockedFile],
    ) -> None:
        self.findings: list[Finding] = []
        self._workspace = workspace
        self._checked = checked
        self._conda = conda
        self._platform = platform
        self._conda_pins = conda_pins
        self._glibc = glibc

    def solve(self, pins: Collection[LockedFile]) -> PythonPart:
        file, facts, stack = self._checked.file, self._checked.facts, self._checked.file.stack
        where = file.where("packages", "conda") if stack.packages.conda else file.where("python")
        records = self._solve_conda((), where)
        python = next(str(r.version) for r in records if r.name.normalized == "python")
        target = Target(self._platform, python, self._glibc)
        wheels = WheelResolver(self._workspace, file, facts, target)
        choice = choose_cuda(stack, facts)
        cuda = CudaResolver(self._workspace, self._checked, choice, wheels) if choice else None
        resolved = cuda.solve_wheels(pins) if cuda else wheels.solve(pins)

        def with_more(specs: Sequence[str]) -> tuple[LockedFile, ...]:
            more = self._solve_conda([f"python=={python}", *specs], file.where("cuda"))
            return locked_files(more, resolved.versions, where)

        if cuda:
            available = self._conda.versions("cudnn", self._platform)
            conda = cuda.solve_conda(with_more, available, self._conda_pins)
        else:
            conda = locked_files(records, resolved.versions, where)
        contents = wheels.files.contents.of_all(resolved.wheels)
        omitted = omitted_paths(
            stack, facts, resolved.versions, conda, cuda.version if cuda else None
        )
        files = {
            name: installed_files(one, omitted.get(name, ())) for name, one in contents.items()
        }
        locked_cuda = cuda.lock(resolved, conda, files) if cuda else None
        self._accept(
            [*(cuda.findings if cuda else ()), *file_conflicts(files, file.where("packages"))]
        )

        environments = BuildEnvironments(self._checked, wheels, resolved, locked_cuda)
        sources = tuple(environments.lock(offer, pins) for offer in resolved.sources)
        self._accept([*wheels.search.findings, *environments.findings])
        nvcc: tuple[LockedFile, ...] = ()
        if cuda and any("cuda" in source.languages for source in sources):
            self._conda_pins = [*self._conda_pins, *conda]
            nvcc = tuple(one for one in with_more(cuda.specs_with_nvcc()) if one not in conda)
        return PythonPart(conda, resolved.wheels, locked_cuda, sources, nvcc)

    def _solve_conda(self, more: Sequence[str], where: str) -> Records:
        specs = [*wanted_by(self._checked.file.stack, self._checked.facts).conda, *more]
        pins = {pin.name: pin for pin in self._conda_pins}.values()
        return self._conda.solve(specs, self._platform, self._glibc, pins, where)

    def _accept(self, findings: list[Finding]) -> None:
        findings = list(with_waivers(findings, self._checked.file.stack.waive))
        if has_errors(findings):
            raise Fault(*findings)
        self.findings += findings
