"""Which layers several images have in common. Sizes are of compressed layers."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from stackbuild.oci.image import Image, layer_titles


@dataclass(frozen=True)
class LayerShare:
    title: str
    size: int
    # Where it starts among its image's bytes.
    offset: int
    # How many other images have it.
    others: int


@dataclass(frozen=True)
class Overlap:
    # The other image's index.
    other: int
    size: int
    # Up to the first layer that differs: all that Docker's classic store uses again.
    size_from_base: int


@dataclass(frozen=True)
class ImageShare:
    layers: tuple[LayerShare, ...]
    # The largest first.
    overlaps: tuple[Overlap, ...]

    @property
    def shared_size(self) -> int:
        return sum(layer.size for layer in self.layers if layer.others)


@dataclass(frozen=True)
class Sharing:
    images: tuple[ImageShare, ...]
    total_size: int
    # With each layer counted once.
    stored_size: int


def sharing_among(images: Sequence[Image]) -> Sharing:
    """Layers are told apart by content, however they are compressed."""
    held = [{layer.diff_id for layer in image.layers} for image in images]
    shares = []
    for index, image in enumerate(images):
        layers, offset = [], 0
        for layer, title in zip(image.layers, layer_titles(image), strict=True):
            holders = sum(layer.diff_id in ids for ids in held)
            layers.append(LayerShare(title, layer.size, offset, holders - 1))
            offset += layer.size
        overlaps = [
            Overlap(other, size, _size_from_base(image, images[other]))
            for other, ids in enumerate(held)
            if other != index and (size := sum(x.size for x in image.layers if x.diff_id in ids))
        ]
        shares.append(ImageShare(tuple(layers), tuple(sorted(overlaps, key=lambda x: -x.size))))
    distinct = {layer.diff_id: layer.size for image in images for layer in image.layers}
    return Sharing(tuple(shares), sum(image.size for image in images), sum(distinct.values()))


def _size_from_base(image: Image, other: Image) -> int:
    pairs = zip(image.layers, other.layers, strict=False)
    same = itertools.takewhile(lambda pair: pair[0].diff_id == pair[1].diff_id, pairs)
    return sum(layer.size for layer, _ in same)
