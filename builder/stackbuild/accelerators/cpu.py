"""The CPU, which a stack gets when it names no accelerator."""

from __future__ import annotations

from stackbuild.accelerators.interface import Accelerator, Selection
from stackbuild.facts.rule_context import RuleContext
from stackbuild.findings import BadInput, error
from stackbuild.host.devices import DeviceAccess, DeviceRequest, HostDevices
from stackbuild.host.engines import Engine


class Cpu(Accelerator):
    name = "cpu"
    hardware = "a CPU"
    shm_size = "2g"

    def select(self, context: RuleContext) -> Selection:
        return Selection(context)

    def probe(self) -> HostDevices:
        return HostDevices(self.name)

    def attach(
        self, request: DeviceRequest, engine: Engine | None, host: HostDevices | None
    ) -> DeviceAccess:
        if request.cards or request.attach != "auto":
            message = "--cards and --attach are for an accelerator, and this run is on the CPU"
            raise BadInput(error("usage", message, "leave them out, or name one with --device"))
        return DeviceAccess()
