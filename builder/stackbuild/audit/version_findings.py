"""Which copy of a library was loaded, and whether it is the release that was asked for."""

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
    def __init__(self, subject: Subject, simulation: Simulation) -> None:
        self._subject, self._files = subject, subject.files
        self._simulation = simulation
        self._loaded = list(simulation.outcome.loaded.values())

    def all(self) -> Iterator[Finding]:
        told: set[str] = set()
        for whole, part in self._simulation.outcome.parts:
            directory = posixpath.dirname(part.real)
            if directory not in told and self._is_other_release(whole, part):
                told.add(directory)
                yield self._mixed(whole, part)
        for library, soname in _PINNED.items():
            copies = {
                one.real: one for one in reversed(self._loaded) if one.filename.startswith(soname)
            }
            for one in copies.values():
                yield from self._against_the_pin(library, one)
                yield from self._unused_copies(one, told)
        yield from self._shadowing(told)

    def release(self, real: str) -> str | None:
        """From the binary, its file's name, cuDNN's header beside it, or else its wheel."""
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

    def _named(self, real: str) -> str:
        release = self.release(real)
        return f"{real} ({release})" if release else real

    def _differ(self, one: str, other: str) -> bool:
        releases = self.release(one), self.release(other)
        if all(releases):
            return releases[0] != releases[1]
        nodes = self._files.node(one), self._files.node(other)
        return len({node.size for node in nodes if node}) > 1

    def _is_other_release(self, whole: Loaded, part: Loaded) -> bool:
        own = self._files.real(f"{posixpath.dirname(whole.real)}/{part.filename}")
        if own:
            return own != part.real and self._differ(own, part.real)
        releases = self.release(whole.real), self.release(part.real)
        return all(releases) and releases[0] != releases[1]

    def _mixed(self, whole: Loaded, part: Loaded) -> Finding:
        directory, home = posixpath.dirname(part.path), posixpath.dirname(whole.real)
        message = f"{self._named(whole.real)} gets its part {part.filename} from another release: "
        message += self._named(part.real)
        fix = f"take {directory} out of {LIBRARY_PATH}, or put {home} in front of it"
        if part.how.mechanism is not Mechanism.LIBRARY_PATH:
            fix = f"remove the copy in {directory}"
        return error("shadowed-library", message, fix, detail="\n".join(chain_of(part)))

    def _against_the_pin(self, library: str, one: Loaded) -> Iterator[Finding]:
        found, locked = self.release(one.real), self._subject.pins.get(library)
        asker, pin = ("the lock", locked) if locked else self._required(library)
        count = 2 if library == "cuda" else 3
        if not found or not pin or fields(found)[:count] == fields(pin)[:count]:
            return
        # NVIDIA numbered the runtime of some releases as the one before.
        if (
            library == "cuda"
            and fields(found)[0] == fields(pin)[0]
            and one.how.mechanism is not Mechanism.LIBRARY_PATH
        ):
            return
        title = TITLES.get(library, "CUDA")
        message = f"{title} {found} is loaded, and {asker} has {shortened(pin, count)}"
        key = "version" if library == "cuda" else library
        fix = f"remove {one.real}, or set cuda.{key} to {shortened(found, count)}"
        if not locked:
            fix = f"install {title} {shortened(pin, count)}, or a later one of that major release"
        is_breaking = fields(found)[0] != fields(pin)[0] or is_older(found, pin, 2)
        # NCCL's missing functions are told by their symbols.
        is_error = locked or (is_breaking and library == "cudnn")
        yield (error if is_error else warning)(
            "not-as-pinned", message, fix, "", "\n".join(chain_of(one))
        )

    def _required(self, library: str) -> tuple[str, str | None]:
        """The framework that requires one version of the library's wheel, and that version."""
        markers = {"platform_machine": self._subject.machine}
        for name in (name for row in self._subject.facts.imports for name in row.distributions):
            _, directory = self._subject.python.distributions.get(name, ("", ""))
            metadata = self._files.text(f"{directory}/METADATA") if directory else ""
            for requirement in requirements_in(metadata, markers):
                if re.fullmatch(rf"nvidia-{library}(-cu\d+)?", package_name(requirement.name)):
                    for bound in requirement.specifier:
                        return name, bound.version if bound.operator == "==" else None
        return "", None

    def _unused_copies(self, one: Loaded, told: set[str]) -> Iterator[Finding]:
        """People put a library on the path in order to replace the framework's, and it does not."""
        if one.how.mechanism is not Mechanism.RPATH:
            return
        for directory in self._simulation.search.variable_directories:
            other = self._files.real(f"{directory}/{one.filename}")
            if other and posixpath.dirname(other) not in told and self._differ(one.real, other):
                message = (
                    f"{self._named(other)} is on {LIBRARY_PATH}, and {self._named(one.real)} wins"
                )
                fix = "to replace it, replace its package; in a stack, pin it under `cuda`"
                yield note("shadowed-library", message, fix, detail="\n".join(chain_of(one)))

    def _shadowing(self, told: set[str]) -> Iterator[Finding]:
        """The variable outranks a RUNPATH, by which a package finds its own libraries."""
        search, program = self._simulation.search, self._simulation.program
        by_directory: dict[str, dict[str, tuple[Loaded, str]]] = {}
        for one in self._loaded:
            if one.how.mechanism is Mechanism.CONFIGURATION:
                message = (
                    f"{one.name} is found only once NVIDIA's container toolkit has run ldconfig"
                )
                yield warning(
                    "stale-cache",
                    message,
                    "run ldconfig in the image",
                    "",
                    "\n".join(chain_of(one)),
                )
            for other in (
                search.candidates(one.name, one.requester, program)
                if one.how.mechanism is Mechanism.LIBRARY_PATH
                else ()
            ):
                is_own = other.binary and other.how.mechanism is Mechanism.RUNPATH
                if (
                    is_own
                    and posixpath.dirname(one.real) not in told
                    and self._differ(one.real, other.real)
                ):
                    by_directory.setdefault(posixpath.dirname(one.path), {})[one.name] = (
                        one,
                        other.real,
                    )
        for directory, hidden in by_directory.items():
            one, own = next(iter(hidden.values()))
            message = f"{directory} on {LIBRARY_PATH} hides a package's own {some_of(hidden)}"
            detail = "\n".join([*chain_of(one), f"its own is {self._named(own)}"])
            yield warning(
                "shadowed-library", message, f"take it out of {LIBRARY_PATH}", detail=detail
            )
