"""Checks which copy of each library is loaded, and whether it is the expected version."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator

from stackbuild.accelerators.cuda.library_rules import TITLES
from stackbuild.audit.search import LIBRARY_PATH, Loaded, Mechanism
from stackbuild.audit.simulation import Simulation
from stackbuild.audit.subject import Subject
from stackbuild.audit.window import BadBinary
from stackbuild.audit.wording import chain_of, some_of
from stackbuild.findings import Finding, error, note, warning
from stackbuild.packages.wheel_contents import requirements_in
from stackbuild.stack.values import package_name
from stackbuild.versions import fields, is_older, shortened

_PINNED = {"cuda": "libcudart.so", "cudnn": "libcudnn.so", "nccl": "libnccl.so"}


class VersionFindings:
    """The findings about libraries that load, but from the wrong copy or version."""

    def __init__(self, subject: Subject, simulation: Simulation) -> None:
        self._subject, self._files = subject, subject.files
        self._simulation = simulation
        self._loaded = list(simulation.outcome.loaded.values())

    def all(self) -> Iterator[Finding]:
        """Report mixed releases, versions that differ from a pin, and shadowed libraries."""
        reported: set[str] = set()
        for parent, part in self._simulation.outcome.parts:
            directory = posixpath.dirname(part.real)
            if directory not in reported and self._is_other_release(parent, part):
                reported.add(directory)
                yield self._mixed(parent, part)
        for library, soname in _PINNED.items():
            copies = {
                one.real: one for one in reversed(self._loaded) if one.filename.startswith(soname)
            }
            for one in copies.values():
                yield from self._check_pin(library, one)
                yield from self._unused_copies(one, reported)
        yield from self._shadowing(reported)
        yield from dict.fromkeys(self._opened_for_other_cuda())

    def _opened_for_other_cuda(self) -> Iterator[Finding]:
        """Report a package that opens plain libcublas.so, and gets that of another CUDA."""
        for row, opened in self._simulation.outcome.opened:
            soname = opened.binary.soname if opened.binary else None
            found = re.fullmatch(r"libcublas\.so\.(\d+)", soname or "")
            if not (found and row.cuda_version_in):
                continue
            paths = (f"{one}/{row.cuda_version_in}" for one in self._subject.python.directories)
            text = "\n".join(map(self._files.text, paths))
            own = re.search(r"^cuda_version *= *['\"](\d+)\.", text, re.MULTILINE)
            if own and own[1] != found[1]:
                message = f"{row.package} is built for CUDA {own[1]}, but opens {soname}"
                fix = f"install its build for CUDA {found[1]}, or use CUDA {own[1]}"
                yield error("cuda-mismatch", message, fix, detail="\n".join(chain_of(opened)))

    def release(self, real: str) -> str | None:
        """Return a library's version, or None if it is unknown.

        The sources are, in order: the binary, its file name, cuDNN's header next to it, and its
        wheel.
        """
        try:
            if own := self._files.binary(real).release:
                return own
        except BadBinary:
            return None
        if match := re.search(r"\.so\.(\d+\.\d+\.\d+)", real):
            return match[1]
        directory = posixpath.dirname(real)
        header = (
            self._files.text(f"{directory}/../include/cudnn_version.h")
            if "libcudnn" in real
            else ""
        )
        numbers = re.findall(r"#define CUDNN_(?:MAJOR|MINOR|PATCHLEVEL) +(\d+)", header)
        if len(numbers) == 3:
            return ".".join(numbers)
        if match := re.search(r"/nvidia/(cudnn|nccl|cuda_runtime)/lib$", directory):
            records = self._files.glob(directory[: match.start()], f"nvidia_{match[1]}*.dist-info")
            found = [re.search(r"-(\d+\.\d+\.\d+)[^/]*$", path) for path in records]
            return found[0][1] if len(found) == 1 and found[0] else None
        return None

    def _with_release(self, real: str) -> str:
        release = self.release(real)
        return f"{real} ({release})" if release else real

    def _differ(self, one: str, other: str) -> bool:
        releases = self.release(one), self.release(other)
        if all(releases):
            return releases[0] != releases[1]
        nodes = self._files.node(one), self._files.node(other)
        return len({node.size for node in nodes if node}) > 1

    def _is_other_release(self, parent: Loaded, part: Loaded) -> bool:
        own = self._files.real(f"{posixpath.dirname(parent.real)}/{part.filename}")
        if own:
            return own != part.real and self._differ(own, part.real)
        releases = self.release(parent.real), self.release(part.real)
        return all(releases) and releases[0] != releases[1]

    def _mixed(self, parent: Loaded, part: Loaded) -> Finding:
        directory, home = posixpath.dirname(part.path), posixpath.dirname(parent.real)
        message = (
            f"{self._with_release(parent.real)} loads its sub-library {part.filename} "
            f"from another release: {self._with_release(part.real)}"
        )
        fix = f"remove {directory} from {LIBRARY_PATH}, or put {home} before it"
        if part.how.mechanism is not Mechanism.LIBRARY_PATH:
            fix = f"remove the copy in {directory}"
        return error("shadowed-library", message, fix, detail="\n".join(chain_of(part)))

    def _check_pin(self, library: str, one: Loaded) -> Iterator[Finding]:
        found, locked = self.release(one.real), self._subject.pins.get(library)
        source, pin = ("the lock", locked) if locked else self._required(library)
        count = 2 if library == "cuda" else 3
        if not found or not pin or fields(found)[:count] == fields(pin)[:count]:
            return
        # In some CUDA releases, the runtime carries the version of the previous release.
        if (
            library == "cuda"
            and fields(found)[0] == fields(pin)[0]
            and one.how.mechanism is not Mechanism.LIBRARY_PATH
        ):
            return
        title = TITLES.get(library, "CUDA")
        message = f"{title} {found} is loaded, but {source} requires {shortened(pin, count)}"
        key = "version" if library == "cuda" else library
        fix = f"remove {one.real}, or set cuda.{key} to {shortened(found, count)}"
        if not locked:
            fix = (
                f"install {title} {shortened(pin, count)}, or a later release of that major version"
            )
        is_breaking = fields(found)[0] != fields(pin)[0] or is_older(found, pin, 2)
        # An NCCL that is too old is already reported through its missing symbols.
        is_error = locked or (is_breaking and library == "cudnn")
        yield (error if is_error else warning)(
            "not-as-pinned", message, fix, "", "\n".join(chain_of(one))
        )

    def _required(self, library: str) -> tuple[str, str | None]:
        """Return the framework that requires the library's wheel, and the version that it pins."""
        markers = {"platform_machine": self._subject.machine}
        for name in (name for row in self._subject.facts.imports for name in row.distributions):
            _, directory = self._subject.python.distributions.get(name, ("", ""))
            metadata = self._files.text(f"{directory}/METADATA") if directory else ""
            for requirement in requirements_in(metadata, markers):
                if re.fullmatch(rf"nvidia-{library}(-cu\d+)?", package_name(requirement.name)):
                    for bound in requirement.specifier:
                        return name, bound.version if bound.operator == "==" else None
        return "", None

    def _unused_copies(self, one: Loaded, reported: set[str]) -> Iterator[Finding]:
        """Report a copy on LD_LIBRARY_PATH that is ignored because an RPATH comes first.

        People put a library there to replace the framework's copy, but that has no effect.
        """
        if one.how.mechanism is not Mechanism.RPATH:
            return
        for directory in self._simulation.search.variable_directories:
            other = self._files.real(f"{directory}/{one.filename}")
            if other and posixpath.dirname(other) not in reported and self._differ(one.real, other):
                message = (
                    f"{self._with_release(other)} is on {LIBRARY_PATH}, "
                    f"but {self._with_release(one.real)} is loaded instead"
                )
                fix = "to replace it, replace its package; in a stack, pin it under `cuda`"
                yield note("shadowed-library", message, fix, detail="\n".join(chain_of(one)))

    def _shadowing(self, reported: set[str]) -> Iterator[Finding]:
        """Report a stale ld.so.cache, and libraries that hide a package's own copies.

        LD_LIBRARY_PATH takes precedence over a RUNPATH, by which a package finds its own libraries.
        """
        search, program = self._simulation.search, self._simulation.program
        by_directory: dict[str, dict[str, tuple[Loaded, str]]] = {}
        for one in self._loaded:
            if one.how.mechanism is Mechanism.CONFIGURATION:
                message = (
                    f"{one.name} is found only after NVIDIA's container toolkit has run ldconfig"
                )
                yield warning(
                    "stale-cache",
                    message,
                    "run ldconfig in the image",
                    "",
                    "\n".join(chain_of(one)),
                )
            if one.how.mechanism is not Mechanism.LIBRARY_PATH:
                continue
            for other in search.candidates(one.name, one.requester, program):
                is_own = other.binary and other.how.mechanism is Mechanism.RUNPATH
                if (
                    is_own
                    and posixpath.dirname(one.real) not in reported
                    and self._differ(one.real, other.real)
                ):
                    by_directory.setdefault(posixpath.dirname(one.path), {})[one.name] = (
                        one,
                        other.real,
                    )
        for directory, hidden in by_directory.items():
            one, own = next(iter(hidden.values()))
            message = f"{directory} on {LIBRARY_PATH} hides a package's own {some_of(hidden)}"
            detail = "\n".join(
                [*chain_of(one), f"the package's own copy is {self._with_release(own)}"]
            )
            yield warning(
                "shadowed-library", message, f"remove it from {LIBRARY_PATH}", detail=detail
            )
