"""A made-up accelerator, written against the interface alone."""

from pathlib import Path

from stackbuild.accelerators.interface import (
    Accelerator,
    ImageParts,
    Installation,
    Requirements,
    Selection,
)
from stackbuild.findings import error
from stackbuild.host.devices import DeviceAccess, HostDevice, HostDevices, Volume
from stackbuild.stack.accelerator_sections import AcceleratorSection


class ToySection(AcceleratorSection):
    sdk: str = "1.0"


class ToySelection(Selection):
    @property
    def sdk(self):
        return self.context.stack.toy.sdk

    def check(self):
        if self.sdk not in ("1.0", "2.0"):
            where = self.context.where("toy", "sdk")
            yield error("toy-mismatch", f"there is no SDK {self.sdk}", "use 1.0 or 2.0", where)

    def requirements(self):
        return Requirements(pip=(f"toy-runtime=={self.sdk}",))

    def lock_inputs(self):
        return {"toy": self.sdk}

    def image_parts(self, lock, platform, prefix):
        installation = Installation(
            name="toy",
            title=f"Toy SDK {self.sdk}",
            comment="The toy SDK.",
            template="scripts/with-env.sh",
            variables={"env": {"TOY_SDK": self.sdk}},
            texts={},
            installers=(),
            wheels=tuple(wheel for wheel in lock.wheels if wheel.name == "toy-runtime"),
            directories=("/opt/toy",),
        )
        return ImageParts(
            env={"PATH": "/opt/toy/bin"},
            labels={"toy-sdk": self.sdk},
            files={"etc/toy.conf": "fast\n"},
            installation=installation,
        )


class Toy(Accelerator):
    name = "toy"
    hardware = "a toy chip"
    section = ToySection

    def select(self, context):
        return ToySelection(context)

    def probe(self):
        return HostDevices(self.name, (HostDevice(0, "Toy 1"),), "7.0")

    def attach(self, request, engine, host):
        paths = [f"/dev/toy{index}" for index in request.cards or [0]]
        return DeviceAccess(nodes=[Volume(Path(path), path) for path in paths])
