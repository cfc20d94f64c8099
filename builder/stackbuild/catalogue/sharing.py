"""Finds the layers that several images share. All sizes are of compressed layers."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from stackbuild.oci.image import Image, layer_titles


@dataclass(frozen=True)
class LayerShare:
    """One layer of an image, and how widely it is shared."""

    title: str
    # The compressed size in bytes.
    size: int
    # The total size of the layers below it.
    offset: int
    # How many other images have this layer.
    others: int


@dataclass(frozen=True)
class Overlap:
    """The layers that an image has in common with one other image."""

    # The other image's index in `Sharing.images`.
    other: int
    # The compressed size of all common layers, in bytes.
    size: int
    # The size of the common layers below the first one that differs. Docker's classic image store
    # reuses only these.
    size_from_base: int


@dataclass(frozen=True)
class ImageShare:
    """What one image shares with the other images of a catalogue."""

    # The image's layers, from the base up.
    layers: tuple[LayerShare, ...]
    # One for each image that has a layer in common with this one, largest first.
    overlaps: tuple[Overlap, ...]

    @property
    def shared_size(self) -> int:
        """The compressed size, in bytes, of the layers that at least one other image has too."""
        return sum(layer.size for layer in self.layers if layer.others)


@dataclass(frozen=True)
class Sharing:
    """How the images of a catalogue share layers. Sizes are compressed sizes in bytes."""

    # One for each of the catalogue's entries, in the same order.
    images: tuple[ImageShare, ...]
    # The sum of all images' sizes.
    total_size: int
    # The total with each distinct layer counted once.
    stored_size: int


def sharing_among(images: Sequence[Image]) -> Sharing:
    """Find the layers that `images` share, comparing them by their uncompressed content."""
    diff_ids = [{layer.diff_id for layer in image.layers} for image in images]
    shares = []
    for index, image in enumerate(images):
        layers, offset = [], 0
        for layer, title in zip(image.layers, layer_titles(image), strict=True):
            holders = sum(layer.diff_id in ids for ids in diff_ids)
            layers.append(LayerShare(title, layer.size, offset, holders - 1))
            offset += layer.size
        overlaps = [
            Overlap(other, size, _size_from_base(image, images[other]))
            for other, ids in enumerate(diff_ids)
            if other != index and (size := sum(x.size for x in image.layers if x.diff_id in ids))
        ]
        shares.append(ImageShare(tuple(layers), tuple(sorted(overlaps, key=lambda x: -x.size))))
    distinct = {layer.diff_id: layer.size for image in images for layer in image.layers}
    return Sharing(tuple(shares), sum(image.size for image in images), sum(distinct.values()))


def _size_from_base(image: Image, other: Image) -> int:
    pairs = zip(image.layers, other.layers, strict=False)
    same = itertools.takewhile(lambda pair: pair[0].diff_id == pair[1].diff_id, pairs)
    return sum(layer.size for layer, _ in same)
