"""Makes the resolver choose the CPU builds of the framework and its companions."""

from __future__ import annotations

from collections.abc import Collection

from packaging.version import Version

from stackbuild.check.checked import CheckedStack
from stackbuild.check.cpu_build import is_cuda_by_default, needs_cpu_build, with_cpu_index
from stackbuild.lockfile.locked_file import LockedFile
from stackbuild.resolve.cuda.built_for import built_for
from stackbuild.resolve.cuda.vendor_index import VendorIndex
from stackbuild.resolve.python.uv import Unresolvable
from stackbuild.resolve.python.wheels import Adjustments, Resolved, WheelResolver
from stackbuild.stack.python_sections import CPU_SUFFIX
from stackbuild.workspace import Workspace


def without_cpu_suffixes(checked: CheckedStack) -> Adjustments:
    """Return the adjustments with which the default index can meet the stack's pins of +cpu."""
    declared = checked.file.stack.framework
    name = (declared if checked.stack.framework.is_none else checked.stack.framework).name
    row = with_cpu_index(checked.facts, name)
    if not row or not needs_cpu_build(checked):
        return Adjustments()
    return Adjustments(any_build_of=(name, *row.companions), suffix=r"\+cpu")


class CpuBuildFinder:
    """Resolves a stack that `needs_cpu_build`. A wheel that the stack names is never replaced.

    The default index's wheel is kept if it is a CPU build, as on arm64 before torch 2.11. The
    vendor's index could not serve there: it has no +cpu of torch for arm64 before 2.6, nor of
    torchvision before 0.25.
    """

    def __init__(
        self,
        workspace: Workspace,
        checked: CheckedStack,
        wheels: WheelResolver,
        pins: Collection[LockedFile],
    ) -> None:
        self._name = checked.stack.framework.name
        row = with_cpu_index(checked.facts, self._name)
        assert row
        self._row = row
        self._checked = checked
        self._wheels = wheels
        self._pins = pins
        self._is_cuda_by_default = is_cuda_by_default(checked, str(wheels.files.target.platform))
        where = checked.where("framework", "version")
        self._index = VendorIndex.for_cpu(workspace, wheels.files, row, where)

    def solve(self) -> Resolved:
        """Resolve repeatedly, each time replacing the CUDA builds that came in."""
        adjustments = without_cpu_suffixes(self._checked)
        settled = self._wheels.fixed_names(adjustments)
        # The CUDA builds to replace next, each with its version.
        framework = {self._name: self._checked.stack.framework.version}
        wrong = framework if self._is_cuda_by_default and self._name not in settled else {}
        while True:
            for name, version in wrong.items():
                adjustments = self._with_cpu_build(name, Version(version).public, adjustments)
                settled.add(name)
            try:
                resolved = self._wheels.solve(self._pins, adjustments)
            except Unresolvable as failure:
                if self._name in settled or not failure.is_missing(self._name):
                    raise
                wrong = framework
                continue
            wrong = self._cuda_builds(resolved, settled)
            if not wrong:
                return resolved

    def _cuda_builds(self, resolved: Resolved, settled: Collection[str]) -> dict[str, str]:
        by_name = {wheel.name: wheel for wheel in resolved.wheels}
        own = by_name.get(self._name)
        if own and self._name in settled and self._says_cuda(own):
            # The stack names a CUDA build, and the companions must match that.
            return {}
        wheels = filter(None, map(by_name.get, (self._name, *self._row.companions)))
        return {
            wheel.name: wheel.version
            for wheel in wheels
            if wheel.name not in settled and not wheel.version.endswith(CPU_SUFFIX)
            if self._is_cuda_by_default or self._says_cuda(wheel)
        }

    def _says_cuda(self, wheel: LockedFile) -> bool:
        files = self._wheels.files
        contents = files.contents.of(wheel)
        return bool(built_for(wheel.version, contents, self._row, files.target.markers).cuda)

    def _with_cpu_build(self, name: str, release: str, adjustments: Adjustments) -> Adjustments:
        """Take the build from the stack's or pip's own indexes if they have it, as pip would."""
        version = release + CPU_SUFFIX
        pinned = {(pin.name, pin.version, pin.source) for pin in self._pins}
        if (name, version, self._row.vendor) not in pinned:
            listed = self._wheels.search.releases(name).get(Version(version))
            if listed and listed.fits:
                return adjustments.with_constraint(f"{name}=={version}")
        wheel = self._index.lock(name, release, self._pins)
        return adjustments.with_substitute(wheel, self._wheels.files.contents.of(wheel).metadata)
