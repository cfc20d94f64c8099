"""The base types and helpers that all rows of the compatibility data share."""

from __future__ import annotations

import functools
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


@functools.lru_cache(maxsize=1 << 16)
def within(version: str, versions: str) -> bool:
    """Return whether `version` is in the range `versions`. An empty range matches all."""
    return not versions or SpecifierSet(versions).contains(version, prereleases=True)


class Fact(Model):
    """One row of the compatibility data, with the source that it was taken from."""

    source: str
    # A row that is not confirmed can cause a warning, but never an error.
    confirmed: bool = True


class PackageFact(Fact):
    """A row about some versions of one package.

    `package` is the name of a framework or a wheel, or one of `cann`, `cudnn` and `nccl`.
    """

    package: PackageName
    versions: Range = ""

    def is_about(self, package: str, version: str) -> bool:
        """Return whether this row applies to that version of that package."""
        return self.package == package and within(version, self.versions)


def example_of(versions: str) -> str:
    """Return a version to suggest for a range such as >=1.10.0,<=1.10.1.

    This is its lowest bound that is a final release, or else its highest bound.
    """
    bounds = sorted(Version(bound.version.removesuffix(".*")) for bound in SpecifierSet(versions))
    return str(next((b for b in bounds if not b.is_prerelease), bounds[-1])) if bounds else "any"


def either(names: Iterable[str]) -> str:
    """Join the distinct names with "or"."""
    return " or ".join(dict.fromkeys(names))


def python_series_in(versions: str) -> str:
    """List the Python versions in a range for a message, such as "3.7, 3.8, 3.9"."""
    return ", ".join(f"3.{minor}" for minor in range(7, 30) if within(f"3.{minor}", versions))


def mismatch(
    confirmed: bool, code: str, message: str, fix: str, where: str, detail: str = ""
) -> Finding:
    """Return an error if the mismatch rests on confirmed data, and otherwise a warning."""
    return (error if confirmed else warning)(code, message, fix, where, detail)
