"""Makes the resolver choose the framework's build for the stack's CUDA, never a CPU build."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace

from packaging.version import Version

from stackbuild.accelerators.cuda.config import CudaConfig
from stackbuild.check.checked import CheckedStack
from stackbuild.check.needs import distribution_of
from stackbuild.facts.rows import either
from stackbuild.findings import Fault, error
from stackbuild.lockfile.locked_file import LockedFile
from stackbuild.resolve.cuda.built_for import BuiltFor, built_for
from stackbuild.resolve.cuda.vendor_index import VendorIndex
from stackbuild.resolve.python.uv import Unresolvable
from stackbuild.resolve.python.wheels import Adjustments, Resolved, WheelResolver
from stackbuild.versions import fields
from stackbuild.workspace import Workspace


@dataclass(frozen=True)
class FoundBuild:
    """A resolution in which the framework and its companions are built for one CUDA."""

    resolved: Resolved
    version: str
    built_for: BuiltFor


class BuildFinder:
    """Finds the CUDA build of a stack's framework, on the default index or the vendor's."""

    def __init__(
        self, workspace: Workspace, checked: CheckedStack, config: CudaConfig, wheels: WheelResolver
    ) -> None:
        self._name = distribution_of(checked)
        self._workspace = workspace
        self._framework = checked.stack.framework
        self._config = config
        self._wheels = wheels
        self._where = checked.own_place(("cuda", "version"), ("framework", "version"))

    def find(self, pins: Collection[LockedFile]) -> FoundBuild:
        """Find the build for the stack's CUDA, or for any CUDA if the stack names none."""
        build, version = self._config.build, self._config.version or ""
        adjustments = Adjustments(any_build_of=(self._name, *self._config.framework.companions))
        is_elsewhere = build and str(self._wheels.files.target.platform) not in build.default_on
        if is_elsewhere and self._may_ask_vendor(self._name, version, adjustments):
            adjustments = self._from_vendor(
                self._name, self._framework.version, version, pins, adjustments
            )
        return self.solve(version, pins, adjustments)

    def solve(
        self, version: str, pins: Collection[LockedFile], adjustments: Adjustments
    ) -> FoundBuild:
        """Resolve repeatedly, each time excluding one wheel that is not for CUDA `version`."""
        while True:
            try:
                resolved = self._wheels.solve(pins, adjustments)
            except Unresolvable as failure:
                # The default index may have no wheel of the framework, as for Paddle 3.
                if not failure.is_missing(self._name):
                    raise
                if not version:
                    fix = "set cuda.version, so that the vendor's index can be searched"
                    raise Fault(replace(failure.findings[0], fix=fix)) from failure
                if not self._may_ask_vendor(self._name, version, adjustments):
                    raise
                adjustments = self._from_vendor(
                    self._name, self._framework.version, version, pins, adjustments
                )
                continue
            by_name = {wheel.name: wheel for wheel in resolved.wheels}
            wrong: LockedFile | None = by_name[self._name]
            found = self._built_for(by_name[self._name], version)
            if self._is_right_framework(found, version, adjustments):
                version = version or max(found.cuda or (), key=fields)
                companions = filter(None, map(by_name.get, self._config.framework.companions))
                wrong = next(
                    (
                        w
                        for w in companions
                        if not self._is_right_companion(w, version, adjustments)
                    ),
                    None,
                )
            if wrong is None:
                return FoundBuild(resolved, version, found)
            adjustments = self._without(wrong, version, pins, adjustments)

    def _built_for(self, wheel: LockedFile, version: str) -> BuiltFor:
        framework, files = self._config.framework, self._wheels.files
        if framework.add_on:
            # The framework's wheel names no CUDA, but its add-on was requested for this one.
            return BuiltFor((version,) if version else None, brings_libraries=True)
        if wheel.size is None:
            # Locked without a download, from the compatibility data's URL for this CUDA.
            return BuiltFor(None)
        found = built_for(wheel.version, files.contents.of(wheel), framework, files.target.markers)
        is_single = framework.plugins and wheel.name != self._framework.name
        return BuiltFor(None) if is_single else found

    def _is_right_framework(self, found: BuiltFor, version: str, adjustments: Adjustments) -> bool:
        if found.cuda is None:
            return bool(version) and self._name in self._wheels.fixed_names(adjustments)
        return version in found.cuda if version else bool(found.cuda)

    def _is_right_companion(
        self, wheel: LockedFile, version: str, adjustments: Adjustments
    ) -> bool:
        found = self._built_for(wheel, version)
        is_framework_fixed = self._name in self._wheels.fixed_names(adjustments)
        if is_framework_fixed and self._may_ask_vendor(wheel.name, version, adjustments):
            return found.cuda == (version,)
        # Otherwise any CUDA with the same major version is accepted.
        return found.cuda is None or fields(version)[0] in (fields(v)[0] for v in found.cuda)

    def _without(
        self,
        wheel: LockedFile,
        version: str,
        pins: Collection[LockedFile],
        adjustments: Adjustments,
    ) -> Adjustments:
        """Return adjustments that avoid `wheel`. Raises `Fault` if there is no other build."""
        if wheel.name not in self._wheels.fixed_names(adjustments) and Version(wheel.version).local:
            # This build comes from an extra index, and uv prefers it to the default index's.
            return adjustments.with_constraint(f"{wheel.name}!={wheel.version}")
        if self._may_ask_vendor(wheel.name, version, adjustments):
            return self._from_vendor(wheel.name, wheel.version, version, pins, adjustments)
        if cuda := self._built_for(wheel, version).cuda:
            message = f"{wheel.filename} is built for CUDA {either(cuda)}, not for {version}"
            fix = f"set cuda.version to {either(cuda)}, or use another build"
            raise Fault(error("cuda-mismatch", message, fix, self._where))
        fix = "name a CUDA build, or remove `cuda`" if version else "set cuda.version"
        raise Fault(error("cpu-build", f"{wheel.filename} is not a CUDA build", fix, self._where))

    def _may_ask_vendor(self, name: str, version: str, adjustments: Adjustments) -> bool:
        has_index = bool(version and self._config.framework.vendor)
        return has_index and name not in self._wheels.fixed_names(adjustments)

    def _from_vendor(
        self,
        name: str,
        release: str,
        version: str,
        pins: Collection[LockedFile],
        adjustments: Adjustments,
    ) -> Adjustments:
        files = self._wheels.files
        index = VendorIndex.for_cuda(self._workspace, files, self._config, version, self._where)
        wheel = index.lock(name, release, pins)
        return adjustments.with_substitute(wheel, files.contents.of(wheel).metadata)
