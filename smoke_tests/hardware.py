"""Which cards a process here can use, asked of the driver and not of the framework."""

from __future__ import annotations

import ctypes
import os
import re
from contextlib import suppress
from typing import Any

_NAME_BYTES = 256
_CUDA_ERRORS = {
    34: "libcuda.so.1 is a stub",
    100: "the driver sees no card",
    803: "libcuda.so.1 is not of the kernel driver's version",
    804: "a forward-compatibility driver is on the path, and this card does not support it",
}


def probe(device: str) -> dict[str, Any]:
    """`cards` and `driver`; and `missing`, which says why there is no card."""
    cards, driver, missing = {"cuda": _nvidia, "ascend": _ascend}.get(device, _processor)()
    return {"cards": cards, "driver": driver, "missing": missing}


def _processor() -> tuple[list[str], str | None, str | None]:
    return [], None, None


def _nvidia() -> tuple[list[str], str | None, str | None]:
    try:
        cuda = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return [], None, "NVIDIA's driver is not here: libcuda.so.1 cannot be loaded"
    count, name = ctypes.c_int(), ctypes.create_string_buffer(_NAME_BYTES)
    status = cuda.cuInit(0) or cuda.cuDeviceGetCount(ctypes.byref(count))
    if status or not count.value:
        return [], None, _CUDA_ERRORS.get(status or 100, f"the driver answers with error {status}")
    cards = []
    for index in range(count.value):
        cuda.cuDeviceGetName(name, _NAME_BYTES, index)
        cards.append(name.value.decode(errors="replace"))
    with suppress(OSError, AttributeError):
        management = ctypes.CDLL("libnvidia-ml.so.1")
        if not (
            management.nvmlInit_v2() or management.nvmlSystemGetDriverVersion(name, _NAME_BYTES)
        ):
            return cards, name.value.decode(errors="replace"), None
    return cards, _first_match("/proc/driver/nvidia/version", r"\s(\d{3}\.\d+[.\d]*)\s"), None


def _ascend() -> tuple[list[str], str | None, str | None]:
    nodes = sorted(name for name in os.listdir("/dev") if re.fullmatch(r"davinci\d+", name))
    # A privileged container has every node, and may open only its own.
    cards = [name for name in nodes if os.access(f"/dev/{name}", os.R_OK | os.W_OK)]
    if not cards:
        reason = "this user may not open /dev/davinci*" if nodes else "there is no /dev/davinci0"
        return [], None, reason
    visible = os.environ.get("ASCEND_RT_VISIBLE_DEVICES")
    driver = _first_match("/usr/local/Ascend/driver/version.info", r"(?im)^version=(\S+)")
    return cards[: len(visible.split(","))] if visible else cards, driver, None


def _first_match(path: str, pattern: str) -> str | None:
    with suppress(OSError), open(path, encoding="utf-8", errors="replace") as stream:
        match = re.search(pattern, stream.read())
        return match.group(1) if match else None
    return None
