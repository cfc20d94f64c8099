"""Huawei Ascend NPUs as an `Accelerator`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from stackbuild.accelerators.ascend.choices import cann_choices
from stackbuild.accelerators.ascend.config import find_chip
from stackbuild.accelerators.ascend.probe import DRIVER, TOOLS, parse_report, probe_ascend
from stackbuild.accelerators.ascend.selection import AscendSelection
from stackbuild.accelerators.interface import Accelerator, Selection, Toolkit
from stackbuild.facts.rule_context import RuleContext
from stackbuild.facts.tables import Facts
from stackbuild.findings import BadInput, error
from stackbuild.host.devices import DeviceAccess, DeviceRequest, HostDevice, HostDevices, Volume
from stackbuild.host.engines import Engine
from stackbuild.host.probing import on_host
from stackbuild.platforms import ARM64, Platform
from stackbuild.stack.accelerator_sections import Ascend
from stackbuild.stack.model import Stack

_SHARED_NODES = ("/dev/davinci_manager", "/dev/devmm_svm", "/dev/hisi_hdc")
_DRIVER_FILES = (DRIVER, "/usr/local/dcmi", TOOLS[0], "/etc/ascend_install.info")
# Only some hosts have these, so they are mounted only where they are seen to exist.
_OPTIONAL_FILES = (TOOLS[1], "/etc/hccn.conf", "/usr/local/Ascend/add-ons")


class AscendAccelerator(Accelerator):
    """Finds Ascend NPUs, and attaches them by their device nodes or by the Ascend runtime."""

    name = "ascend"
    hardware = "an Ascend NPU"
    section = Ascend
    engine_runtime = "ascend"

    def select(self, context: RuleContext) -> Selection:
        return AscendSelection(context)

    def probe(self) -> HostDevices:
        return probe_ascend()

    def toolkits(self, stack: Stack, facts: Facts) -> Iterable[Toolkit]:
        return cann_choices(stack, facts)

    def read_report(self, text: str) -> HostDevices:
        return parse_report(text)

    def name_of(self, device: HostDevice, facts: Facts) -> str:
        if not find_chip(facts, device.name):
            message = f"there is no compatibility data for the chip {device.name}"
            fix = f"the known chips are {', '.join(chip.title for chip in facts.chips)}"
            raise BadInput(error("unknown-pair", message, fix, "--chip"))
        return device.name

    def section_for(self, names: Sequence[str], driver: str | None) -> dict[str, object]:
        return {
            **dict(zip(["chip"], names, strict=False)),
            **({"driver": driver} if driver else {}),
        }

    def usual_platform(self, names: Sequence[str]) -> Platform:
        return ARM64

    def attach(
        self, request: DeviceRequest, engine: Engine | None, host: HostDevices | None
    ) -> DeviceAccess:
        method = request.attach
        if method == "auto":
            method = "runtime" if engine and self.engine_runtime in engine.runtimes else "nodes"
        indexes = [*request.cards] or ([npu.index for npu in host.cards] if host else [0])
        if method == "nodes":
            return _by_nodes(indexes, host)
        if method != "runtime" or engine is None:
            raise self.cannot_attach(method, engine)
        return DeviceAccess(
            [f"--runtime={self.engine_runtime}"],
            {"ASCEND_VISIBLE_DEVICES": ",".join(map(str, indexes))},
            # The runtime mounts the driver's libraries, but not the file that has its version.
            mounts=_volumes([f"{DRIVER}/version.info"], host),
        )

    def kubernetes_resource(self, labels: Mapping[str, str]) -> str:
        chip = labels.get("chip", "")
        return f"huawei.com/Ascend{chip.upper() if chip.startswith('310') else '910'}"


def _by_nodes(indexes: Sequence[int], host: HostDevices | None) -> DeviceAccess:
    paths = [*(f"/dev/davinci{index}" for index in indexes), *_SHARED_NODES]
    nodes = _volumes(paths, host, read_only=False)
    # The nodes belong to a group of the host, which the image's user is not in.
    if host is None:
        return DeviceAccess(["--user=root"], nodes=nodes, mounts=_volumes(_DRIVER_FILES, host))
    groups = {node.host.stat().st_gid for node in nodes} - {0}
    options = [f"--group-add={group}" for group in sorted(groups)]
    return DeviceAccess(
        options, nodes=nodes, mounts=_volumes(_DRIVER_FILES + _OPTIONAL_FILES, host)
    )


def _volumes(
    paths: Sequence[str], host: HostDevices | None, *, read_only: bool = True
) -> list[Volume]:
    """Mount each path at the same path in the container. On a probed host, skip missing paths."""
    if host is None:
        return [Volume(Path(path), path, read_only) for path in paths]
    return [Volume(on_host(path), path, read_only) for path in paths if on_host(path).exists()]
