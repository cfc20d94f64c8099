"""Judges whether an image can compile at run time, as `torch.compile` and Triton do."""

from __future__ import annotations

from collections.abc import Iterator

from stackbuild.check.context import StackContext
from stackbuild.check.needs import applying, compiler_of, versions_in, wanted_by
from stackbuild.facts.compilers import CompileLimit
from stackbuild.facts.rows import mismatch, within
from stackbuild.findings import Finding, note, warning
from stackbuild.lockfile.model import PlatformLock

# Any one of these sets of packages compiles C. Debian's gcc only recommends the C headers.
_C_COMPILERS = ({"gcc", "libc6-dev"}, {"clang"}, {"g++"}, {"build-essential"})
_CXX_COMPILERS = {"g++", "build-essential"}
_DEBIAN_NAME_OF_CONDA = {"gxx": "g++"}


def compile_can_work(context: StackContext) -> Iterator[Finding]:
    """Check the stack's `compile` key against its framework, Python and device."""
    if not context.stack.compile or context.stack.framework.is_none:
        return
    title, where = context.facts.title(context.stack.framework), context.where("compile")
    limits, compiler = _limits(context), compiler_of(context)
    for limit in limits:
        message = f"`compile` is set for {title}, but {limit.why}"
        fix = f"{limit.fix}, or remove `compile`"
        yield mismatch(limit.confirmed, "compile-unsupported", message, fix, where)
    if limits:
        return
    if compiler is None:
        message = f"there is no data on what {title} needs to compile, so nothing is added"
        fix = "if the `compile` check fails, list what it lacks under `packages`"
        yield warning("compile-unknown", message, fix, where)
    elif not (compiler.apt or compiler.pip):
        message = f"{title} needs no more packages for {compiler.tool}, "
        message += "so `compile` only adds a smoke check"
        yield note("compile-needs-nothing", message, where=where)


def compiler_switches(context: StackContext, lock: PlatformLock) -> dict[str, str]:
    """Return the environment variables that let the image's packages work with no C compiler."""
    if _has_c_compiler(_system_packages(context, lock)):
        return {}
    versions = versions_in(context, lock.wheel_versions)
    rows = list(applying(context.facts.compiler_switches, context.stack, versions))
    return {name: value for row in reversed(rows) for name, value in row.env.items()}


def missing_compiler(context: StackContext, lock: PlatformLock) -> Iterator[Finding]:
    """Yield a note if the framework's run-time compiler needs a compiler that the image lacks."""
    compiler, packages = compiler_of(context), _system_packages(context, lock)
    if not compiler or _CXX_COMPILERS.isdisjoint(compiler.apt) or _CXX_COMPILERS & packages:
        return
    if _has_c_compiler(packages):
        lacking, effect = "C++ compiler", f"{compiler.tool} will not work on the CPU"
    else:
        lacking = "C or C++ compiler"
        effect = f"{' and '.join((compiler.tool, *compiler.others))} will not work"
    message = f"the image has no {lacking}, so {effect}"
    if lock.base:
        message = f"unless the base image brings one, {message}"
    fix = "if your code or its libraries compile at run time, set `compile: true`"
    if limits := [limit for limit in _limits(context) if limit.confirmed]:
        fix += f", and {limits[0].fix}"
    yield note("no-compiler", message, fix, context.where("framework"))


def _limits(context: StackContext) -> list[CompileLimit]:
    rows = applying(context.facts.compile_limits, context.stack, versions_in(context, {}))
    return [row for row in rows if within(context.stack.python_series, row.python)]


def _system_packages(context: StackContext, lock: PlatformLock) -> set[str]:
    """Return the names of the packages that the image is known to have, as Debian names them.

    A lock does not list a base image's own packages, so those that were asked for count too.
    """
    wanted = (text.partition("=")[0] for text in wanted_by(context, lock.wheel_versions).apt)
    conda = (_DEBIAN_NAME_OF_CONDA.get(file.name) for file in lock.conda)
    return {*wanted, *(deb.name for deb in lock.installed_debs), *filter(None, conda)}


def _has_c_compiler(packages: set[str]) -> bool:
    return any(needed <= packages for needed in _C_COMPILERS)
