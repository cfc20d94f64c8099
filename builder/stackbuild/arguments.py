"""Lets the public functions accept a single value in place of a sequence."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar, overload

T = TypeVar("T")


@overload
def as_tuple(value: str | Iterable[str]) -> tuple[str, ...]: ...
@overload
def as_tuple(value: T | Iterable[T]) -> tuple[T, ...]: ...
def as_tuple(value: object) -> tuple[object, ...]:
    """Return the items of `value`. A string is one item, and is not split into characters."""
    if isinstance(value, str) or not isinstance(value, Iterable):
        return (value,)
    return tuple(value)


def as_paths(value: str | Path | Iterable[str | Path]) -> tuple[Path, ...]:
    """Return one path, or several, as a tuple of `Path`."""
    return (Path(value),) if isinstance(value, str | Path) else tuple(map(Path, value))


def optional_path(value: str | Path | None) -> Path | None:
    return None if value is None else Path(value)
