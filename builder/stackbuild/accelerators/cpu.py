"""The CPU, which a stack gets when it names no accelerator."""

from __future__ import annotations

from stackbuild.accelerators.interface import Accelerator, Selection
from stackbuild.facts.rule_context import RuleContext
from stackbuild.findings import BadInput, error
from stackbuild.host.devices import DeviceAccess, DeviceRequest, HostDevices
from stackbuild.host.engines import Engine


class Cpu(Accelerator):
    """The default accelerator, which adds nothing to an image or a container."""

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
            message = "--cards and --attach need a GPU or an NPU, but this run is on the CPU"
            fix = "remove these options, or choose an accelerator with --device"
            raise BadInput(error("usage", message, fix))
        return DeviceAccess()
