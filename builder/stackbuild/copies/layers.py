"""Decides which copied files share a layer, so that an edit of code leaves the data's layers."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from stackbuild.copies.model import Copy, Item
from stackbuild.oci.entries import Kind
from stackbuild.stack.profiles import COMMON_LAYER_LIMIT

LARGE_FILE_BYTES = 1 << 20
LAYER_BYTES = 128 << 20
# Docker mounts at most 125 layers, and a base image and the packages need theirs.
MAX_DATA_LAYERS = 40
# This leaves room for the headers of a tar, and for the framing of gzip.
_FULL_LAYER_BYTES = COMMON_LAYER_LIMIT * 95 // 100
_HEADER_BYTES = 1024

Group = tuple[Copy, ...]
_Placed = tuple[Copy, Item]


def split_files(copies: Sequence[Copy]) -> tuple[Group, Group]:
    """Return the large files of `copies`, and then all the rest."""
    placed = [(copy, item) for copy in copies for item in copy.items]
    small = sum(item.size + _HEADER_BYTES for _, item in placed if item.size < LARGE_FILE_BYTES)
    least = LARGE_FILE_BYTES if small < _FULL_LAYER_BYTES else 0
    # The later of two entries for one path wins, which only holds within one layer.
    claims = Counter(copy.path_of(item) for copy, item in placed)
    large: list[_Placed] = []
    rest: list[_Placed] = []
    for copy, item in placed:
        is_large = item.kind is Kind.FILE and item.size >= least
        (large if is_large and claims[copy.path_of(item)] == 1 else rest).append((copy, item))
    return _group(large), _group(rest)


def data_layers(groups: Sequence[Group]) -> list[Group]:
    """Split each group into layers. They are larger if there would be too many of them."""
    capacity = LAYER_BYTES
    while True:
        layers = [layer for group in groups for layer in _packed(group, capacity)]
        if len(layers) <= MAX_DATA_LAYERS or capacity == _FULL_LAYER_BYTES:
            return layers
        capacity = min(2 * capacity, _FULL_LAYER_BYTES)


def title_of(layer: Group) -> str:
    """Return a description of a data layer, for the image's history."""
    placed = [(copy, item) for copy in layer for item in copy.items]
    copy, largest = max(placed, key=lambda pair: pair[1].size)
    # The name of a local directory differs in a bundle, so only the image's paths are used.
    name = re.sub(r".*/models--(.+?)/snapshots/\w+", r"\1", copy.path_of(largest))
    more = f" and {len(placed) - 1} more" if len(placed) > 1 else ""
    return name + more


def _packed(group: Group, capacity: int) -> list[Group]:
    alone: list[list[_Placed]] = []
    shared: list[list[_Placed]] = []
    room = 0
    for copy in group:
        for item in copy.items:
            size = item.size + _HEADER_BYTES
            if size > capacity:
                alone.append([(copy, item)])
                continue
            if size > room:
                shared.append([])
                room = capacity
            shared[-1].append((copy, item))
            room -= size
    return [_group(layer) for layer in (*alone, *shared)]


def _group(placed: Iterable[_Placed]) -> Group:
    by_copy: dict[int, tuple[Copy, list[Item]]] = {}
    for copy, item in placed:
        by_copy.setdefault(id(copy), (copy, []))[1].append(item)
    return tuple(replace(copy, items=tuple(items)) for copy, items in by_copy.values())
