"""What all facts share."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Annotated

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version
from pydantic import AfterValidator

from stackbuild.findings import Finding, error, warning
from stackbuild.stack import values
from stackbuild.stack.validation import Invalid, Model


def _specifiers(text: str) -> str:
    try:
        SpecifierSet(text)
    except InvalidSpecifier as cause:
        fix = 'write one such as "==2.0.0" or ">=2.1,<2.3"'
        raise Invalid(f"{values.shown(text)} is not a range of versions", fix) from cause
    return text


Range = Annotated[str, AfterValidator(_specifiers)]
PackageName = Annotated[str, AfterValidator(values.package_name)]


def within(version: str, versions: str) -> bool:
    return not versions or SpecifierSet(versions).contains(version, prereleases=True)


class Fact(Model):
    source: str
    # What is not confirmed may warn, and never refuses.
    confirmed: bool = True


class PackageFact(Fact):
    """`package` is a framework's name, a wheel's, or one of `cann`, `cudnn` and `nccl`."""

    package: PackageName
    versions: Range = ""

    def is_about(self, package: str, version: str) -> bool:
        return self.package == package and within(version, self.versions)


def example_of(versions: str) -> str:
    """A version to name for a range such as >=1.10.0,<=1.10.1: its lowest final release."""
    bounds = sorted(Version(bound.version.removesuffix(".*")) for bound in SpecifierSet(versions))
    return str(next((b for b in bounds if not b.is_prerelease), bounds[-1])) if bounds else "any"


def either(names: Iterable[str]) -> str:
    return " or ".join(dict.fromkeys(names))


def python_series_in(versions: str) -> str:
    return ", ".join(f"3.{minor}" for minor in range(7, 30) if within(f"3.{minor}", versions))


def mismatch(
    confirmed: bool, code: str, message: str, fix: str, where: str, detail: str = ""
) -> Finding:
    return (error if confirmed else warning)(code, message, fix, where, detail)
