"""Detects this host's NVIDIA GPUs and driver, from old and new versions of nvidia-smi."""

from __future__ import annotations

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

from stackbuild.accelerators.cuda.image import DRIVER_DIRECTORIES
from stackbuild.facts.linking import matches
from stackbuild.host.devices import HostDevice, HostDevices
from stackbuild.host.ld_cache import read_cache
from stackbuild.host.probing import ask, first_match, on_host, pci_devices, read_text
from stackbuild.platforms import host_platform

_VERSION = r"(\d{3}\.\d+(?:\.\d+)?)"
# Driver 470 rejects any query that has compute_cap, and later drivers will drop driver_version.
_QUERIES = (("driver_version", "compute_cap"), ("driver_version",), ("kmd_version", "compute_cap"))
_NAME_PATTERNS = (
    # The table's first cell ends with the persistence mode, or on Windows with the driver model.
    r"\| *\d+ +([A-Za-z][^|\n]{1,60}?) +(?:On|Off|WDDM|TCC|MCDM) *\|",
    r"GPU \d+: ([^(\n]{1,60}) \(UUID",
    r"Product Name *: *(.{1,60})",
    r"(?m)^((?:NVIDIA|Tesla|Quadro|GeForce) [^,|\n]{1,60}),",
)
_DRIVER_LIBRARIES = ("libcuda.so*", "libcudadebugger.so*", "libnvidia-*.so*", "libnvcuvid.so*")


def probe_nvidia() -> HostDevices:
    """Return this host's GPUs and driver version, or the reason why no GPU is usable."""
    gpus: list[HostDevice] = []
    driver = None
    for fields in _QUERIES:
        query = f"--query-gpu={','.join(('index', 'uuid', 'name', *fields))}"
        reply = ask("nvidia-smi", query, "--format=csv,noheader")
        if reply.succeeded:
            gpus, driver = parse_query(reply.text)
        if gpus or reply.timed_out:
            break
    if not gpus and not reply.timed_out:
        reply = ask("nvidia-smi", "-L")
        listed = re.findall(r"^GPU (\d+): (.+?) \(UUID: (\S+)\)", reply.text, re.MULTILINE)
        gpus = [HostDevice(int(index), name, None, uuid) for index, name, uuid in listed]
    if not gpus:
        is_expected = bool(shutil.which("nvidia-smi") or pci_devices("0x10de", ("0x03",)))
        missing = "nvidia-smi lists no GPU" if reply.succeeded else reply.text
        return HostDevices("cuda", missing=missing, is_expected=is_expected)
    banner = "" if driver else ask("nvidia-smi").text
    driver = driver or first_match(rf"(?:Driver|KMD) Version *: *{_VERSION}", banner)
    driver = driver or first_match(rf"\s{_VERSION}\s", read_text("/proc/driver/nvidia/version"))
    return HostDevices("cuda", tuple(gpus), driver, None, True)


def parse_query(text: str) -> tuple[list[HostDevice], str | None]:
    """Parse the CSV output of `nvidia-smi --query-gpu` into the GPUs and the driver version.

    Each row has the index, UUID and name, and may have the driver version and compute capability.
    """
    gpus, driver = [], None
    for row in ([cell.strip() for cell in line.split(",")] for line in text.splitlines()):
        if len(row) >= 3 and re.fullmatch(r"[0-9]{1,4}", row[0]):
            driver = driver or next(
                (cell for cell in row[3:] if re.fullmatch(_VERSION, cell)), None
            )
            capability = next((cell for cell in row[3:] if re.fullmatch(r"\d\d?\.\d", cell)), None)
            uuid = row[1] if row[1].startswith("GPU-") else None
            gpus.append(HostDevice(int(row[0]), row[2], capability, uuid))
    return gpus, driver


def parse_report(text: str) -> HostDevices:
    """Read the GPUs and the driver from the output of nvidia-smi: its table, -L, -q or a query."""
    gpus, driver = parse_query(text)
    names = [name for pattern in _NAME_PATTERNS for name in re.findall(pattern, text)]
    gpus = gpus or [HostDevice(n, name.strip()) for n, name in enumerate(names)]
    driver = driver or first_match(rf"(?:Driver|KMD) Version *: *{_VERSION}", text)
    driver = driver or first_match(rf"NVIDIA-SMI +{_VERSION}", text)
    return HostDevices("cuda", tuple(gpus), driver or first_match(rf", *{_VERSION}\b", text))


def device_nodes() -> list[Path]:
    """Return this host's NVIDIA device nodes, including WSL's /dev/dxg."""
    nodes = (*on_host("/dev").glob("nvidia*"), *on_host("/dev/nvidia-caps").glob("*"))
    return sorted(node for node in (*nodes, on_host("/dev/dxg")) if node.is_char_device())


def driver_libraries() -> dict[str, Path]:
    """Map the names by which programs load the driver's libraries to their paths on this host."""
    cache = b""
    with suppress(OSError):
        cache = on_host("/etc/ld.so.cache").read_bytes()
    cached = read_cache(cache, host_platform().machine).values()
    # Inside a container, the driver may be mounted where no cache lists it.
    directories = (*os.environ.get("LD_LIBRARY_PATH", "").split(":"), *DRIVER_DIRECTORIES)
    others = (
        path for directory in filter(None, directories) for path in on_host(directory).glob("lib*")
    )
    found: dict[str, Path] = {}
    for path in (*map(on_host, cached), *sorted(others)):
        if matches(path.name, _DRIVER_LIBRARIES) and path.is_file() and "stubs" not in path.parts:
            found.setdefault(path.name, path.resolve())
    # The driver's libraries load each other by names that have the full version.
    for directory in {path.parent for path in found.values()}:
        siblings = (path for path in directory.glob("libnvidia-*.so.*") if path.is_file())
        found = {path.name: path.resolve() for path in siblings} | found
    if "libcuda.so.1" in found:
        found.setdefault("libcuda.so", found["libcuda.so.1"])
    return dict(sorted(found.items()))
