"""Which cuDNN and NCCL may take the place of a framework's own. For `check` and `lock` alike."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from stackbuild.accelerators.cuda.config import CudaConfig
from stackbuild.facts.rows import mismatch
from stackbuild.facts.rule_context import RuleContext
from stackbuild.findings import Finding
from stackbuild.versions import fields, is_older, shortened

TITLES = {"cudnn": "cuDNN", "nccl": "NCCL"}

_CONSEQUENCE = {
    "cudnn": "cuDNN must be of the same major release, and of no lower minor.",
    "nccl": "An older NCCL lacks functions that the framework links to.",
}


def library_pins(config: CudaConfig) -> dict[str, str]:
    pins = {"cudnn": config.pins.cudnn, "nccl": config.pins.nccl}
    return {library: pin for library, pin in pins.items() if pin}


def tabled_libraries(config: CudaConfig) -> dict[str, str]:
    """The cuDNN and NCCL that the tables give for the chosen build."""
    build = config.build
    own = {
        "cudnn": build and build.cudnn,
        "nccl": (build and build.nccl) or config.framework.oldest_nccl,
    }
    return {library: version for library, version in own.items() if version}


def judge_library_pins(
    context: RuleContext, config: CudaConfig, title: str, own: Mapping[str, str], *, confirmed: bool
) -> Iterator[Finding]:
    """`own` holds the versions that the framework, named by `title`, was built with."""
    wording = context.wording
    for library, pin in library_pins(config).items():
        built_with = own.get(library)
        is_other_major = built_with and fields(pin)[0] != fields(built_with)[0]
        if not built_with or not (is_other_major or is_older(pin, built_with, 2)):
            continue
        is_lenient = library == "cudnn" and not config.framework.is_strict_on_cudnn
        is_certain = confirmed and bool(is_other_major or not is_lenient)
        name, fitting = TITLES[library], shortened(built_with, 3)
        message = f"{title} needs {name} {fitting}, and {wording.subject_that('pins')} {pin}"
        versions = f"{fitting} or a later {fields(fitting)[0]}.x"
        fix = wording.or_remove(wording.change({f"cuda.{library}": versions}))
        where = context.own_place(("cuda", library), ("framework", "version"), ("cuda", "version"))
        if library == "cudnn":
            yield mismatch(is_certain, "cudnn-mismatch", message, fix, where, _CONSEQUENCE[library])
        else:
            yield mismatch(is_certain, "nccl-mismatch", message, fix, where, _CONSEQUENCE[library])
