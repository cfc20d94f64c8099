"""Gets the resolver to take the framework's build for the stack's CUDA, and never a CPU build."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import replace

from packaging.version import Version

from stackbuild.accelerators.cuda.config import CudaChoice
from stackbuild.check.checked import Checked
from stackbuild.check.needs import distribution_of
from stackbuild.facts.rows import either
from stackbuild.findings import Fault, error
from stackbuild.lockfile.locked_file import LockedFile
from stackbuild.resolve.cuda.built_for import BuiltFor, built_for
from stackbuild.resolve.cuda.vendor_index import VendorIndex
from stackbuild.resolve.python.wheels import Resolved, WheelResolver
from stackbuild.versions import fields
from stackbuild.workspace import Workspace


class BuildFinder:
    def __init__(
        self, workspace: Workspace, checked: Checked, choice: CudaChoice, wheels: WheelResolver
    ) -> None:
        self.name = distribution_of(checked.file.stack, checked.facts)
        # Known once a build is found.
        self.version = choice.version or ""
        self.found = BuiltFor(None)
        self._workspace = workspace
        self._file = checked.file
        self._choice = choice
        self._wheels = wheels
        wheels.chosen_by_cuda = (self.name, *choice.framework.companions)
        self._where = checked.file.own_place(("cuda", "version"), ("framework", "version"))

    def solve(self, pins: Collection[LockedFile]) -> Resolved:
        build, release = self._choice.build, self._file.stack.framework.version
        is_elsewhere = build and str(self._wheels.files.target.platform) not in build.default_on
        if is_elsewhere and self._may_ask_vendor(self.name):
            self._take_from_vendor(self.name, release, pins)
        while True:
            try:
                resolved = self._wheels.solve(pins)
            except Fault as failure:
                if self._is_lacking(failure) and not self.version:
                    fix = "set cuda.version, so that the vendor's own index can be asked"
                    raise Fault(replace(failure.findings[0], fix=fix)) from failure
                if not self._is_lacking(failure) or not self._may_ask_vendor(self.name):
                    raise
                self._take_from_vendor(self.name, release, pins)
                continue
            by_name = {wheel.name: wheel for wheel in resolved.wheels}
            companions = (
                by_name[name] for name in self._choice.framework.companions if name in by_name
            )
            if self._keeps(by_name[self.name], pins) and all(
                self._keeps(w, pins) for w in companions
            ):
                return resolved

    def _is_lacking(self, failure: Fault) -> bool:
        """Whether the default index has no such wheel of the framework, as for Paddle 3."""
        complaint, name = " ".join(failure.findings[0].detail.split()), re.escape(self.name)
        return bool(re.search(rf"no versions? of {name}\b|\b{name}\S* (has no|was not)", complaint))

    def _keeps(self, wheel: LockedFile, pins: Collection[LockedFile]) -> bool:
        """If the wheel is the wrong build, steers the next resolution away from it."""
        found = self._built_for(wheel)
        if self._is_right(wheel, found):
            if wheel.name == self.name:
                self.found = found
                self.version = self.version or max(found.cuda or (), key=fields)
            return True
        if wheel.name not in self._wheels.fixed and Version(wheel.version).local:
            # A further index offers it beside the default's, and the resolver prefers it.
            self._wheels.exclusions.append(f"{wheel.name}!={wheel.version}")
        elif self._may_ask_vendor(wheel.name):
            self._take_from_vendor(wheel.name, wheel.version, pins)
        else:
            raise self._wrong_build(wheel, found)
        return False

    def _built_for(self, wheel: LockedFile) -> BuiltFor:
        framework, files = self._choice.framework, self._wheels.files
        if framework.add_on:
            # Its own wheel says nothing: the add-on was asked for by this CUDA.
            return BuiltFor((self.version,) if self.version else None, brings_libraries=True)
        if wheel.size is None:
            # It was locked unseen, from the URL that the tables give for this CUDA.
            return BuiltFor(None)
        found = built_for(wheel.version, files.contents.of(wheel), framework, files.target.markers)
        is_single = framework.plugins and wheel.name != self._file.stack.framework.name
        return BuiltFor(None) if is_single else found

    def _is_right(self, wheel: LockedFile, found: BuiltFor) -> bool:
        if wheel.name == self.name:
            is_tabled = wheel.name in self._wheels.fixed and bool(self.version)
            if found.cuda is None:
                return is_tabled
            return self.version in found.cuda if self.version else bool(found.cuda)
        if self.name in self._wheels.fixed and self._may_ask_vendor(wheel.name):
            return found.cuda == (self.version,)
        # A companion takes any minor of its own CUDA.
        return found.cuda is None or fields(self.version)[0] in (fields(v)[0] for v in found.cuda)

    def _may_ask_vendor(self, name: str) -> bool:
        return (
            bool(self.version and self._choice.framework.vendor) and name not in self._wheels.fixed
        )

    def _take_from_vendor(self, name: str, version: str, pins: Collection[LockedFile]) -> None:
        files = self._wheels.files
        index = VendorIndex(self._workspace, files, self._choice, self.version, self._where)
        wheel = index.lock(name, version, pins)
        self._wheels.substitute(wheel, files.contents.of(wheel).metadata)

    def _wrong_build(self, wheel: LockedFile, found: BuiltFor) -> Fault:
        if found.cuda:
            message = (
                f"{wheel.filename} is built for CUDA {either(found.cuda)}, not for {self.version}"
            )
            fix = f"set cuda.version to {either(found.cuda)}, or use another build"
            return Fault(error("cuda-mismatch", message, fix, self._where))
        message = f"{wheel.filename} is not a CUDA build"
        fix = "name a CUDA build, or remove `cuda`" if self.version else "set cuda.version"
        return Fault(error("cpu-build", message, fix, self._where))
