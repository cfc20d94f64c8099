"""The keys of a stack file that say which Python packages to install, as types."""

from __future__ import annotations

from typing import Annotated, Any

from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version
from pydantic import AfterValidator, Field, ValidationInfo, field_validator

from stackbuild.stack import values
from stackbuild.stack.pip_entries import PipEntry, PipRequirement, is_requirement, project_of
from stackbuild.stack.validation import Invalid, Model
from stackbuild.stack.values import Listed

NO_FRAMEWORK = "none"
# PyTorch's suffix for a build without CUDA, as in 2.7.1+cpu.
CPU_SUFFIX = "+cpu"
# In `indexes`, this name stands for the default index.
DEFAULT_INDEX = "pypi"

PackageName = Annotated[
    str,
    values.matching(r"[a-z0-9]([\w.-]*[a-z0-9])?", "a package name", "write a name alone"),
    AfterValidator(values.package_name),
]
IndexName = Annotated[
    str, values.matching(r"[a-z0-9][\w.-]*", "an index name", "use letters, digits and . _ -")
]


def _version_or_range(text: str) -> str:
    text = text.strip()[:200]
    if text.lower() in ("", "*", "any"):
        return ""
    try:
        return str(Version(text.removeprefix("==")))
    except InvalidVersion:
        pass
    bounds, suffix = text, ""
    if text.endswith(CPU_SUFFIX):
        bounds, suffix = text.removesuffix(CPU_SUFFIX), CPU_SUFFIX
    try:
        return str(SpecifierSet(f"=={bounds}" if text[0].isdigit() else bounds)) + suffix
    except InvalidSpecifier as cause:
        fix = 'write a version such as 2.0.0, or a range such as ">=2.6,<2.9"'
        raise Invalid(f"{values.shown(text)} is not a version", fix) from cause


VersionOrRange = Annotated[str, AfterValidator(_version_or_range), values.UNQUOTED]


class Framework(Model):
    """The deep-learning framework of a stack."""

    name: str = Field(
        description="The framework, such as mindspore or torch.", examples=["mindspore"]
    )
    version: VersionOrRange = Field(
        "", description="One version, or a range. Default: the newest that fits the packages."
    )

    @field_validator("name")
    @classmethod
    def _is_known(cls, name: str, info: ValidationInfo) -> str:
        if not info.context:
            return name
        spellings = {**info.context.frameworks, NO_FRAMEWORK: NO_FRAMEWORK}
        return values.choose(name, "a known framework", spellings)

    def __str__(self) -> str:
        return f"{self.name} {self.version}".strip()

    @property
    def is_none(self) -> bool:
        """Whether the stack names no framework."""
        return self.name == NO_FRAMEWORK

    @property
    def is_exact(self) -> bool:
        """Whether this is one version of a framework. Otherwise locking decides."""
        return not self.is_none and self.version[:1].isdigit()

    @property
    def is_cpu_build(self) -> bool:
        """Whether the version or the range ends in +cpu. That alone stands for any release."""
        return self.version.endswith(CPU_SUFFIX)

    @property
    def specifier(self) -> str:
        """The allowed versions, as pip takes them."""
        return f"=={self.version}" if self.is_exact else self.version.removesuffix(CPU_SUFFIX)


def framework_keys(value: Any) -> Any:
    """Accept a name alone in place of the `framework` mapping."""
    return {"name": value} if isinstance(value, str) else value


class Packages(Model):
    """The packages that a stack installs in addition to its framework."""

    pip: Annotated[tuple[PipEntry, ...], Listed] = Field(
        (),
        description="Requirements, git+ URLs, `-r FILE`, `-c FILE`, or paths of wheels or sources. "
        "Paths are relative to the stack file.",
    )
    conda: Annotated[tuple[values.CondaSpec, ...], Listed] = Field(
        (), description="Packages from conda-forge."
    )
    apt: Annotated[tuple[values.AptPackage, ...], Listed] = Field(
        (), description="Packages from Debian's main component."
    )

    def requirements(self, project: str | None = None) -> list[tuple[int, Requirement]]:
        """Return the entries of `pip` that name a package, each with its index in that list.

        If `project` is given, return only the entries for that package.
        """
        return [
            (index, Requirement(text))
            for index, text in enumerate(self.pip)
            if is_requirement(text) and project in (None, project_of(text))
        ]


class SourceBuilds(Model):
    """The build environment for packages that have no wheel. None of it is in the image."""

    pip: Annotated[tuple[PipRequirement, ...], Listed] = Field(
        (), description="Additional Python requirements for the build."
    )
    apt: Annotated[tuple[values.AptPackage, ...], Listed] = Field(
        (), description="Additional Debian packages for the build."
    )
    env: dict[values.VariableName, values.Text] = Field(
        {}, description="Environment variables for the build."
    )


class Project(Model):
    """The user's own Python project, whose files say what it depends on."""

    path: values.Line = Field(
        description="The directory with pyproject.toml or setup.py, relative to the stack file.",
        examples=["."],
    )
    extras: Annotated[tuple[PackageName, ...], Listed] = Field(
        (), description="The project's extras to install."
    )
    groups: Annotated[tuple[PackageName, ...], Listed] = Field(
        (), description="The project's dependency groups to install."
    )
    dependencies: bool = Field(
        True, description="Take the dependencies from the project. If false, the stack lists them."
    )
    install: bool | None = Field(
        None, description="Install the project itself. Default: if it has a build system."
    )
    version: values.ExactVersion | None = Field(
        None, description="For a build that takes its version from git. Default: from the last tag."
    )
    ignore: values.Line | None = Field(
        None, description="What its build does not see. Default: its .dockerignore or .gitignore."
    )


def project_keys(value: Any) -> Any:
    """Accept a path alone in place of the `project` mapping."""
    return {"path": value} if isinstance(value, str) else value


class Index(Model):
    """A package index other than the default one."""

    # An address is a local matter, so it is left out of what a lock or an image records.
    url: values.Address | None = Field(
        None,
        description="Its address, without credentials. Default: from the `indexes` setting.",
        exclude=True,
        repr=False,
    )
    packages: Annotated[tuple[PackageName, ...], Listed] = Field(
        (), description="The packages that must come from this index."
    )
    explicit: bool = Field(
        False, description="Take only `packages` from it. Otherwise, every package that it has."
    )


def index_keys(value: Any) -> Any:
    """Accept an address alone for an index, and a list of indexes that each have a `name`."""
    if isinstance(value, list) and all(isinstance(one, dict) and "name" in one for one in value):
        return {str(one["name"]): {k: v for k, v in one.items() if k != "name"} for one in value}
    if isinstance(value, dict):
        return {name: {"url": one} if isinstance(one, str) else one for name, one in value.items()}
    return value
