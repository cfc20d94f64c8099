"""Cards by name or capability, and which GPU code runs on them."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from stackbuild.facts.cuda import GpuFamily
from stackbuild.versions import fields

Route = Literal["machine code", "PTX"]

# What nvidia-smi and shops add to a name, and what says nothing about the capability.
_BRAND = re.compile(r"\b(nvidia|tesla|geforce)\b")
_VARIANT = re.compile(
    r"\b(sxm\d?|pcie|nvl|hbm\de?|\d+ ?gb?|ti|super|laptop gpu|generation|\w+ edition)\b"
)


@dataclass(frozen=True)
class Gpu:
    name: str
    capability: str
    # None where only the capability is known.
    is_data_centre: bool | None = None
    is_jetson: bool = False
    confirmed: bool = True

    def __str__(self) -> str:
        number = f"capability {self.capability}"
        return number if self.is_data_centre is None else f"{self.name} ({number})"


def _key(name: str) -> str:
    words = _BRAND.sub("", re.sub(r"[_()-]", " ", name.lower()))
    return re.sub(r"(?<=\d{4})(ti|d)$", "", _VARIANT.sub("", words).replace(" ", ""))


def known_gpus(rows: Iterable[GpuFamily]) -> Iterator[Gpu]:
    for row in rows:
        for name in (*row.data_centre, *row.others):
            yield Gpu(name, row.capability, name in row.data_centre, row.is_jetson, row.confirmed)


def find_gpu(rows: Collection[GpuFamily], text: str) -> Gpu | None:
    """Whole names only: "RTX 6000" is the start of three cards of different capabilities."""
    if match := re.fullmatch(r"(?:(?:sm|compute|cc)[ _]?)?(\d\d?)\.?(\d)[af]?", text.lower()):
        capability = f"{int(match[1])}.{match[2]}"
        is_jetson = any(row.is_jetson and row.capability == capability for row in rows)
        return Gpu(text, capability, None, is_jetson)
    spellings = {_key(text), f"rtx{_key(text)}", f"gtx{_key(text)}"}
    return next((card for card in known_gpus(rows) if _key(card.name) in spellings), None)


def how_to_name(rows: Collection[GpuFamily], text: str) -> str:
    """For a card that is not known. A name that only looks alike may be of another generation."""
    number = re.findall(r"\d+", text)[:1]
    alike = [card.name for card in known_gpus(rows) if re.findall(r"\d+", card.name) == number]
    fix = "write its compute capability, such as 8.6, which NVIDIA's list of CUDA GPUs gives"
    return f"{fix}; the tables know {', '.join(alike)}" if alike and number else fix


def route_to(card: Gpu, machine_code: Iterable[str], ptx: Iterable[str]) -> Route | None:
    """Machine code runs on later cards of its major; the driver compiles PTX for any later card."""
    own = fields(card.capability)

    def usable(codes: Iterable[str]) -> list[tuple[int, ...]]:
        # Code such as 9.0a is for that one capability.
        return [fields(code) for code in codes if fields(code) == own or not code.endswith("a")]

    for code in usable(machine_code):
        if code == own or (code[0] == own[0] and code < own and not card.is_jetson):
            return "machine code"
    return "PTX" if any(code <= own for code in usable(ptx)) else None
