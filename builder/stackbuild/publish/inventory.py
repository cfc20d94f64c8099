"""Matches the packages of an image's lock with those that the image holds."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from packaging.utils import canonicalize_name, canonicalize_version

from stackbuild.images.metadata import Records
from stackbuild.lockfile.locked_file import LockedFile
from stackbuild.packages.prefix import PREFIX
from stackbuild.publish.installed import InstalledPackage, PackageKind
from stackbuild.publish.materials import Material, materials_of

# Where a build installs packages. Any other copy is bundled, or belongs to another environment.
_OWN_PLACE = re.compile(
    rf"/var/lib/dpkg/status|/{PREFIX}/(conda-meta|lib/python[^/]+/site-packages/[^/]+)/[^/]+"
)
_KIND_OF_GROUP: dict[str, PackageKind] = {"debian": "deb", "pip": "pypi", "conda": "conda"}


@dataclass(frozen=True)
class Inventory:
    """What an image holds."""

    # Each locked file that is in the image, with the package's own metadata if that was found.
    locked: list[tuple[Material, InstalledPackage | None]]
    # The stack's project.
    project: InstalledPackage | None
    # The cards of the locked models, by repository and commit.
    model_cards: dict[tuple[str, str], InstalledPackage]
    # What came with the base image, from `files` or `run`, or inside another package.
    unlocked: list[InstalledPackage]


def inventory_of(records: Records, installed: Sequence[InstalledPackage]) -> Inventory:
    """Match the lock with `installed`. A locked package that `run` removed is left out."""
    lock = records.own_lock
    kinds = {file: kind for group, kind in _KIND_OF_GROUP.items() for file in lock.groups[group]}
    own = {_key(one.kind, one.name): one for one in installed if _OWN_PLACE.fullmatch(one.path)}
    # If `run` removed all records of a kind, nothing shows which of its packages are left.
    changeable = {kind for kind, _ in own} if records.stack.get("run") else set()
    locked = []
    for material in (one for one in materials_of(records) if one.is_installed):
        kind = kinds.get(material.file)
        package = own.get(_key(kind, material.file.name)) if kind else None
        if kind not in changeable or (package and _has_version(package, material.file)):
            locked.append((material, package))
    project = own.get(_key("pypi", lock.project.name)) if lock.project else None
    models = {(model.repo, model.commit) for model in lock.models or ()}
    cards = {(one.name, one.version): one for one in installed if (one.name, one.version) in models}
    matched = (project, *cards.values(), *(package for _, package in locked))
    known = {_release(one) for one in matched if one}
    unlocked = {_release(one): one for one in installed if _release(one) not in known}
    return Inventory(locked, project, cards, [unlocked[release] for release in sorted(unlocked)])


def _key(kind: PackageKind, name: str) -> tuple[str, str]:
    return kind, canonicalize_name(name) if kind == "pypi" else name


def _release(package: InstalledPackage) -> tuple[str, str, str]:
    return (*_key(package.kind, package.name), package.version)


def _has_version(package: InstalledPackage, file: LockedFile) -> bool:
    is_equal = canonicalize_version(package.version) == canonicalize_version(file.version)
    return is_equal or bool(file.is_version_estimated)
