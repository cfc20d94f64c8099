"""The rules of `check`: pure functions of a stack and the facts."""

from __future__ import annotations

import re
from collections.abc import Iterator

from packaging.utils import canonicalize_name

from stackbuild.compat.facts import Fact, Facts, within
from stackbuild.compat.needs import contradicts, requirements_of
from stackbuild.findings import Finding, error, note, warning
from stackbuild.stack.loader import StackFile

_PYTHON_SERIES = [f"3.{minor}" for minor in range(7, 30)]


def judge(file: StackFile, facts: Facts) -> list[Finding]:
    rules = (_python_fits, _framework_is_pinned_once, _needs_are_met, _base_is_kept, _env_is_text)
    return [finding for rule in rules for finding in rule(file, facts)]


def misfit(fact: Fact, code: str, message: str, fix: str, where: str, detail: str = "") -> Finding:
    return (error if fact.confirmed else warning)(code, message, fix, where, detail)


def _python_fits(file: StackFile, facts: Facts) -> Iterator[Finding]:
    stack = file.stack
    framework = facts.framework(stack.framework.name)
    title = f"{framework.title} {stack.framework.version}"
    release = facts.release(framework.name, stack.framework.version)
    if release is None:
        yield warning(
            "unknown-release",
            f"the tables do not know {title}, so its pins are not checked",
            "check the version; if it is right, `stackbuild lock` goes by the wheel's own metadata",
            file.where("framework", "version"),
        )
    elif not within(stack.python_series, release.python):
        fitting = [series for series in _PYTHON_SERIES if within(series, release.python)]
        yield misfit(
            release,
            "python-mismatch",
            f"{title} has no build for Python {stack.python}",
            f"set python to one of: {', '.join(fitting)}",
            file.where("python"),
        )


def _framework_is_pinned_once(file: StackFile, facts: Facts) -> Iterator[Finding]:
    framework, version = facts.framework(file.stack.framework.name), file.stack.framework.version
    for index, requirement in requirements_of(file.stack):
        is_framework = canonicalize_name(requirement.name) == framework.distribution
        if is_framework and not within(version, str(requirement.specifier)):
            yield error(
                "pin-conflict",
                f"packages.pip asks for {requirement}, and framework.version is {version}",
                "remove it from packages.pip, and set framework.version",
                file.where("packages", "pip", index),
            )


def _needs_are_met(file: StackFile, facts: Facts) -> Iterator[Finding]:
    framework, version = facts.framework(file.stack.framework.name), file.stack.framework.version
    for need in facts.needs_of(framework.name, version):
        for index, requirement in requirements_of(file.stack):
            if need.constrain and contradicts(requirement, need.constrain):
                yield misfit(
                    need,
                    "undeclared-constraint",
                    f"{framework.title} {version} needs {need.constrain}, "
                    f"and this stack asks for {requirement}",
                    f"ask for {need.constrain}, or leave it out",
                    file.where("packages", "pip", index),
                    f"The reason: {need.why}.",
                )


def _base_is_kept(file: StackFile, facts: Facts) -> Iterator[Finding]:
    if file.stack.security_updates and not facts.base(file.stack.base).has_security_updates:
        yield note(
            "no-security-updates",
            f"the security updates of {file.stack.base} are gone, so only its release is used",
            "use debian:12, or set `security_updates: false` to silence this",
            file.where("base"),
        )


def _env_is_text(file: StackFile, facts: Facts) -> Iterator[Finding]:
    for name, value in file.stack.env.items():
        if re.search(rf"\$\{{?{name}\b", value):
            yield warning(
                "env-not-expanded",
                f"env.{name} holds ${name}, which stays text and is not expanded",
                "write the whole value out",
                file.where("env", name),
            )
