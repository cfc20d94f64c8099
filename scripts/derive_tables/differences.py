"""Says where a row of the tables differs from the row that was derived for one release."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from packaging.version import Version

from stackbuild.facts.cuda import CudaBuild
from stackbuild.facts.rows import python_series_in, within
from stackbuild.facts.tables import Pairing, Release

# Python versions that a table rightly lists, although only the vendor's index has their wheels.
_ONLY_ON_VENDOR_INDEX = [("torch", ">=2.13,<2.15", "3.15")]


def of_release(listed: Release, derived: Release, version: Version) -> Iterator[str]:
    on_index = listed.python
    for package, versions, python in _ONLY_ON_VENDOR_INDEX:
        if package == derived.package and within(str(version), versions):
            on_index += f",!={python}.*"
    if python_series_in(derived.python) not in map(python_series_in, (listed.python, on_index)):
        yield from _unequal("python", *map(python_series_in, (listed.python, derived.python)))
    yield from _unequal("glibc", listed.glibc, derived.glibc)


def of_pairing(listed: Pairing, derived: Pairing, releases: Collection[Version]) -> Iterator[str]:
    """Compare two ranges by which of the framework's `releases` they accept."""
    if any(within(str(v), listed.needs) != within(str(v), derived.needs) for v in releases):
        yield from _unequal("needs", listed.needs, derived.needs)


def of_build(listed: CudaBuild, derived: CudaBuild) -> Iterator[str]:
    """Compare what was derived. A table may say more, from other sources."""
    name = f"CUDA {derived.cuda}"
    yield from _unequal(
        f"{name}, default_on", _joined(listed.default_on), _joined(derived.default_on)
    )
    libraries = {"cudnn": (listed.cudnn, derived.cudnn), "nccl": (listed.nccl, derived.nccl)}
    for key, (in_table, in_wheel) in libraries.items():
        if in_wheel and not (in_table and Version(in_table) == Version(in_wheel)):
            yield from _unequal(f"{name}, {key}", in_table or "", in_wheel)
    code = {"amd64": (listed.amd64, derived.amd64), "arm64": (listed.arm64, derived.arm64)}
    for key, (listed_code, derived_code) in code.items():
        if derived_code:
            yield from _unequal(f"{name}, {key}", _joined(listed_code), _joined(derived_code))
    if derived.amd64 or derived.arm64:
        yield from _unequal(f"{name}, ptx", _joined(listed.ptx), _joined(derived.ptx))


def _joined(values: tuple[str, ...]) -> str:
    return ", ".join(sorted(values, key=lambda value: (len(value), value)))


def _unequal(key: str, listed: str, derived: str) -> Iterator[str]:
    if listed != derived:
        yield f"{key}: the table has {listed or 'none'}; the wheels have {derived or 'none'}"
