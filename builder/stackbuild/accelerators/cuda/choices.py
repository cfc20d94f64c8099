"""Lists the CUDA builds that a stack could choose, for advice and for `recommend`."""

from __future__ import annotations

from collections.abc import Iterator

from stackbuild.accelerators.cuda.config import CudaConfig, cuda_config
from stackbuild.accelerators.cuda.library_rules import can_replace, known_libraries, library_pins
from stackbuild.accelerators.interface import Toolkit
from stackbuild.facts.changes import changed
from stackbuild.facts.tables import Facts
from stackbuild.platforms import AMD64, host_platform
from stackbuild.stack.model import Stack
from stackbuild.versions import fields, shortened


def cuda_choices(stack: Stack, facts: Facts) -> Iterator[Toolkit]:
    """Yield each build of the stack's release that exists for its platforms, the newest first."""
    config = cuda_config(stack, facts)
    platforms = set(stack.platforms or [str(host_platform())])
    if not config:
        return
    majors = {fields(build.cuda)[0] for build in config.builds if build.default_on}
    for build in reversed(config.builds):
        # Nearly every build exists for amd64, but one for arm64 is known only if its row says so.
        if platforms - {str(AMD64), *build.default_on} and not build.arm64:
            continue
        version = {"cuda.version": build.cuda}
        chosen = cuda_config(changed(stack, version), facts)
        assert chosen
        yield Toolkit(
            title=f"CUDA {build.cuda}",
            key=version,
            is_current=build.cuda == config.version,
            suits_default_index=not majors or fields(build.cuda)[0] in majors,
            further=_fitting_libraries(chosen),
            needs_vendor_index=bool(config.framework.vendor)
            and not platforms <= {*build.default_on},
        )


def _fitting_libraries(config: CudaConfig) -> dict[str, str]:
    """Return the build's own cuDNN and NCCL, for each pin that it cannot use."""
    own = known_libraries(config)
    return {
        f"cuda.{library}": shortened(own[library], 3)
        for library, pin in library_pins(config).items()
        if library in own and not can_replace(pin, own[library])
    }
