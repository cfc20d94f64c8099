"""Facts about frameworks and bases, read from the YAML files in data/."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import Annotated

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from pydantic import AfterValidator

from stackbuild.stack import values
from stackbuild.stack.validation import Invalid, Model, validate
from stackbuild.stack.yaml_reader import read_document

DATA = Path(__file__).with_name("data")


def _specifiers(text: str) -> str:
    try:
        SpecifierSet(text)
    except InvalidSpecifier as cause:
        fix = 'write one such as "==2.0.0" or ">=2.1,<2.3"'
        raise Invalid(f"{values.shown(text)} is not a range of versions", fix) from cause
    return text


Range = Annotated[str, AfterValidator(_specifiers)]


def within(version: str, versions: str) -> bool:
    return SpecifierSet(versions).contains(version, prereleases=True)


class Fact(Model):
    source: str
    # What is not confirmed may warn, and never refuses.
    confirmed: bool = True


class FrameworkFact(Fact):
    name: str
    title: str
    distribution: str
    aliases: tuple[str, ...] = ()
    # Set where the vendor gives a platform's wheel the tag `any`.
    any_wheel_is_for: values.PlatformName | None = None


class Release(Fact):
    package: str
    versions: Range
    python: Range


class Need(Fact):
    """Something that a package needs and does not declare."""

    package: str
    versions: Range = ""
    why: str
    constrain: values.PipRequirement | None = None
    pip: tuple[values.PipRequirement, ...] = ()
    apt: tuple[values.AptPackage, ...] = ()


class Base(Fact):
    name: str
    codename: str
    glibc: str
    # A day on which the snapshot archive held the final release suite.
    frozen: values.Date
    has_security_updates: bool
    packages: tuple[values.AptPackage, ...]


class Facts(Model):
    frameworks: tuple[FrameworkFact, ...] = ()
    releases: tuple[Release, ...] = ()
    needs: tuple[Need, ...] = ()
    bases: tuple[Base, ...] = ()

    def framework_names(self) -> dict[str, str]:
        """Each accepted spelling, and the name that it stands for."""
        return {alias: f.name for f in self.frameworks for alias in (f.name, *f.aliases)}

    def framework(self, name: str) -> FrameworkFact:
        return next(fact for fact in self.frameworks if fact.name == name)

    def release(self, package: str, version: str) -> Release | None:
        matches = (r for r in self.releases if r.package == package and within(version, r.versions))
        return next(matches, None)

    def needs_of(self, package: str, version: str) -> list[Need]:
        return [n for n in self.needs if n.package == package and within(version, n.versions)]

    def base(self, name: str) -> Base:
        return next(base for base in self.bases if base.name == name)


@functools.cache
def load_facts() -> Facts:
    files = [validate(Facts, read_document(path)) for path in sorted(DATA.glob("*.yaml"))]
    merged = {
        table: tuple(fact for facts in files for fact in getattr(facts, table))
        for table in Facts.model_fields
    }
    return Facts.model_construct(None, **merged)
