"""Locks a CUDA stack: the framework's build, and the cuDNN and NCCL that the stack pins."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from packaging.specifiers import SpecifierSet

from stackbuild.accelerators.cuda.config import CudaChoice
from stackbuild.accelerators.cuda.host_rules import HostRules
from stackbuild.accelerators.cuda.library_rules import (
    TITLES,
    judge_library_pins,
    library_pins,
    tabled_libraries,
)
from stackbuild.check.checked import Checked
from stackbuild.check.waivers import with_waivers
from stackbuild.facts.flaws import flaws_of
from stackbuild.findings import Fault, Finding, error, has_errors, note
from stackbuild.lockfile.locked_file import LockedFile
from stackbuild.lockfile.model import CudaLock, Override
from stackbuild.resolve.cuda.build_finder import BuildFinder
from stackbuild.resolve.cuda.conda_specs import cudnn_candidates, nvcc_specs, toolkit_specs
from stackbuild.resolve.cuda.providers import made_for_other_cuda, providers_of, second_providers
from stackbuild.resolve.python.wheels import Resolved, WheelResolver
from stackbuild.stack.values import package_name
from stackbuild.versions import is_older, meets_pin, shortened
from stackbuild.workspace import Workspace

Files = tuple[LockedFile, ...]


class CudaResolver:
    """Used in this order: `solve_wheels`, `solve_conda`, `lock`."""

    def __init__(
        self, workspace: Workspace, checked: Checked, choice: CudaChoice, wheels: WheelResolver
    ) -> None:
        self.findings: list[Finding] = []
        self._checked, self._file = checked, checked.file
        self._choice = choice
        self._wheels = wheels
        self._finder = BuildFinder(workspace, checked, choice, wheels)
        self._pins = library_pins(choice)
        # The versions that the framework was built with, and the wheels that have them.
        self._own = tabled_libraries(choice)
        self._own_wheels: dict[str, str] = {}
        # What the framework or its add-on allows of those wheels.
        self._allowed: dict[str, SpecifierSet] = {}
        self._specs: list[str] = []

    @property
    def version(self) -> str:
        return self._finder.version

    def solve_wheels(self, pins: Collection[LockedFile]) -> Resolved:
        resolved = self._finder.solve(pins)
        self._read_own_libraries(resolved)
        title = f"{self._checked.facts.title(self._file.stack.framework)} on CUDA {self.version}"
        misfits = judge_library_pins(
            self._checked.context, self._choice, title, self._own, confirmed=True
        )
        self.findings += misfits
        if self._choice.version is None:
            found = replace(self._choice, version=self.version)
            hosts = HostRules(self._checked.context, found, title)
            platform = self._wheels.files.target.platform
            self.findings += [*hosts.cards(platform), *hosts.driver(platform)]
        if has_errors(with_waivers(self.findings, self._file.stack.waive)):
            raise Fault(*self.findings)
        is_steered = False
        for library, pin in self._pins.items() if self._finder.found.brings_libraries else ():
            if wheel := self._own_wheels.get(library):
                if not meets_pin(resolved.versions[wheel], pin):
                    # A pin within the framework's own range replaces nothing.
                    is_allowed = self._allowed[library].contains(pin)
                    steering = self._wheels.exclusions if is_allowed else self._wheels.overrides
                    steering.append(self._requirement(library, wheel, pin))
                    is_steered = True
            elif not meets_pin(self._own.get(library, ""), pin):
                message = f"{TITLES[library]} is built into {title}, and cannot be replaced"
                where = self._file.where("cuda", library)
                raise Fault(error("built-in-library", message, f"remove cuda.{library}", where))
        return self._finder.solve(pins) if is_steered else resolved

    def _requirement(self, library: str, wheel: str, pin: str) -> str:
        releases = self._wheels.search.releases(wheel)
        versions = [str(version) for version in sorted(releases) if releases[version].fits]
        if not any(meets_pin(version, pin) for version in versions):
            later = [one for one in versions if not is_older(one, pin, 2)][:5] or versions[-3:]
            message = f"the index has no {wheel} {pin}" + " by as_of" * bool(self._file.stack.as_of)
            fix = f"set cuda.{library} to one of: {', '.join(later)}"
            raise Fault(error("unresolvable", message, fix, self._file.where("cuda", library)))
        return f"{wheel}=={pin}{'' if 'post' in pin else '.*'}"

    def _read_own_libraries(self, resolved: Resolved) -> None:
        if self._finder.found.cudnn:
            self._own["cudnn"] = self._finder.found.cudnn
        if not self._finder.found.brings_libraries:
            return
        files, add_on = self._wheels.files, self._choice.framework.add_on
        asker = add_on.name_for(self.version) if add_on else self._finder.name
        contents = files.contents.of(next(one for one in resolved.wheels if one.name == asker))
        for requirement in contents.requirements(
            files.target.markers, add_on.extra if add_on else ""
        ):
            name = package_name(requirement.name)
            if match := re.fullmatch(r"nvidia-(cudnn|nccl)(-cu\d+)?", name):
                lowest = [b.version for b in requirement.specifier if b.operator in ("==", ">=")]
                self._own[match[1]] = lowest[0] if lowest else resolved.versions[name]
                self._own_wheels[match[1]] = name
                self._allowed[match[1]] = requirement.specifier

    def solve_conda(
        self,
        solve: Callable[[Sequence[str]], Files],
        cudnn_versions: Sequence[str],
        pins: Iterable[LockedFile],
    ) -> Files:
        """`solve` resolves the stack's own conda packages together with the specs it is given."""
        specs = self._nvcc_specs() if self._choice.pins.devel else []
        if self._finder.found.brings_libraries:
            self._specs = specs
            return solve(specs)
        specs += [*toolkit_specs(self.version), *self._nccl_specs()]
        # If these alone cannot be had, that is the failure to tell.
        solve(specs)
        pin, own = self._pins.get("cudnn"), self._own.get("cudnn")
        if pin:
            candidates = [version for version in cudnn_versions if meets_pin(version, pin)][::-1]
        else:
            candidates = cudnn_candidates(own, cudnn_versions) if own else [*cudnn_versions[::-1]]
        locked = {file.version for file in pins if file.name == "cudnn"}
        for version in sorted(candidates, key=lambda version: version not in locked):
            with suppress(Fault):
                files = solve([*specs, f"cudnn=={version}"])
                self._specs = [*specs, f"cudnn=={version}"]
                if own and not pin and not meets_pin(version, shortened(own, 2)):
                    message = f"conda-forge has no cuDNN {own}, so the nearest that fits is taken"
                    self.findings.append(note("nearest-cudnn", f"{message}: {version}"))
                return files
        message = f"conda-forge has no cuDNN {pin or own} for CUDA {self.version}"
        others = [
            one for one in cudnn_candidates(own or "0", cudnn_versions) if one not in candidates
        ]
        fix = f"set cuda.cudnn to one of: {', '.join(others)}" if others else "use another CUDA"
        raise Fault(error("unresolvable", message, fix, self._file.where("cuda", "cudnn")))

    def _nccl_specs(self) -> list[str]:
        pin, framework, build = self._pins.get("nccl"), self._choice.framework, self._choice.build
        if framework.has_nccl and (not pin or meets_pin((build and build.nccl) or "", pin)):
            return []
        if pin:
            return [f"nccl={pin}"]
        flawed = (flaw.avoid for flaw in self._checked.facts.flaws if flaw.package == "nccl")
        bounds = [f">={self._own.get('nccl', '2')}", *(f"!={one}.*" for one in flawed if one)]
        return [f"nccl {','.join(bounds)}"]

    def _nvcc_specs(self) -> list[str]:
        platform, has_headers = (
            self._wheels.files.target.platform,
            self._finder.found.brings_libraries,
        )
        return nvcc_specs(self.version, platform, with_headers=not has_headers)

    def specs_with_nvcc(self) -> list[str]:
        return [*self._specs, *self._nvcc_specs()]

    def lock(
        self, resolved: Resolved, conda: Files, files: Mapping[str, Iterable[str]]
    ) -> CudaLock:
        """`files` has the paths that each wheel installs."""
        framework, build = self._finder.name, self._choice.build
        providers = providers_of(files, framework, conda)
        where, contents = (
            self._file.where("packages"),
            self._wheels.files.contents.of_all(resolved.wheels),
        )
        self.findings += second_providers(providers, contents, framework, where)
        self.findings += made_for_other_cuda(contents, self.version, where)
        if self._choice.framework.has_nccl:
            providers.setdefault("nccl", [framework])
        available = {**{file.name: file.version for file in conda}, **resolved.versions}
        tabled = {"cudnn": build.cudnn, "nccl": build.nccl} if build else {}
        versions: dict[str, str] = {}
        overrides = []
        for library in TITLES:
            package = self._own_wheels.get(library) or providers.get(library, [framework])[0]
            if version := tabled.get(library) if package == framework else available[package]:
                versions[library] = version
            if override := self._override(library, package, version or "", resolved):
                overrides.append(override)
        self.findings += flaws_of(self._checked.context, versions, self._choice.cards.values())
        return CudaLock(
            version=self.version,
            cudnn=versions.get("cudnn"),
            nccl=versions.get("nccl"),
            providers={library: packages[0] for library, packages in providers.items()},
            overrides=tuple(overrides),
        )

    def _override(
        self, library: str, package: str, version: str, resolved: Resolved
    ) -> Override | None:
        own = self._own.get(library, "")
        is_bundled = library == "nccl" and self._choice.framework.has_nccl
        if is_bundled and package != self._finder.name:
            return Override(package=package, version=version, replaces=own)
        if not any(text.startswith(f"{package}==") for text in self._wheels.overrides):
            return None
        files = self._wheels.files
        requirers = (
            name
            for name, contents in files.contents.of_all(resolved.wheels).items()
            for requirement in contents.requirements(files.target.markers)
            if package_name(requirement.name) == package and version not in requirement.specifier
        )
        required_by = tuple(dict.fromkeys(requirers))
        return Override(package=package, version=version, replaces=own, required_by=required_by)
