"""The rows about compiling at run time, as `torch.compile` and Triton do."""

from __future__ import annotations

from stackbuild.facts.conditional import Conditional
from stackbuild.facts.rows import Range
from stackbuild.stack import values
from stackbuild.stack.pip_entries import PipRequirement


class Compiler(Conditional):
    """A framework's run-time compiler, and what `compile: true` adds to an image for it."""

    # Its name for a message, such as torch.compile.
    tool: values.Line
    # Other tools that need the same packages.
    others: tuple[values.Line, ...] = ()
    pip: tuple[PipRequirement, ...] = ()
    apt: tuple[values.AptPackage, ...] = ()


class CompileLimit(Conditional):
    """A case in which a framework's run-time compiler does not work."""

    # The Python versions that are affected. Empty means all.
    python: Range = ""
    why: str
    fix: str


class CompilerSwitch(Conditional):
    """Environment variables that keep a package from compiling in an image with no C compiler."""

    env: dict[values.VariableName, values.Text]
    why: str
