"""Reads conda's environment.yml, and maps conda packages to the keys of a stack."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from packaging.specifiers import SpecifierSet

from stackbuild.findings import BadInput, error, note
from stackbuild.importing import names
from stackbuild.importing.environment import Clue, Environment, Package, not_carried, pinned, some
from stackbuild.importing.requirements import RequirementsReader
from stackbuild.platforms import ARM64
from stackbuild.project.requirement_lines import entries_of
from stackbuild.project.text import MAX_ENTRIES, Texts, past_limit
from stackbuild.stack.values import package_name
from stackbuild.stack.yaml_reader import parse_document

_SPEC = re.compile(r"(\w[\w.-]*) ?(?:(==?)? ?([<>!~]=?[^= ]+|[\d*][^= ]*)(?:[= ]([\w.*+]+))?)?")
# In order of priority, because conda installs parts of a newer CUDA next to pytorch-cuda.
_CUDA_NAMES = ("pytorch-cuda", "cudatoolkit", "cuda-cudart", "cuda-toolkit", "cuda", "cuda-version")
_WITH_NVCC = ("cuda", "cuda-nvcc", "cuda-toolkit", "cudatoolkit-dev")


@dataclass(frozen=True)
class Spec:
    """A conda package specification, such as numpy=1.26.4=py39_0."""

    name: str
    version: str = ""
    build: str = ""
    where: str = ""
    is_exact: bool = False
    channel: str = ""

    @property
    def series(self) -> str | None:
        """The major and minor version, such as 3.9."""
        match = re.match(r"\d+\.\d+", self.version)
        return match[0] if match else None

    @property
    def versions(self) -> str:
        """The version as a pip specifier. In conda, =1.2 means any 1.2.x."""
        text = self.version
        if text[:1].isdigit():
            is_exact = "*" not in text and (self.is_exact or text.count(".") > 1)
            text = pinned(text) if is_exact else f"=={text.rstrip('.*')}.*"
        with suppress(ValueError):
            return str(SpecifierSet(text))
        return ""


def parse_spec(text: str, where: str = "") -> Spec | None:
    """Parse a conda package specification. Return None if it is invalid."""
    text = re.sub(r"(?<=[<>=,]) | (?=,)", "", " ".join(text[:300].lower().split()))
    if not (match := _SPEC.fullmatch(text.rpartition("::")[2])) or not match[0].isascii():
        return None
    name, sign, version, build = match.groups("")
    channel = text.rpartition("::")[0].partition("/")[0]
    return Spec(package_name(name), version, build, where, sign == "==" or bool(build), channel)


def is_conda_file(text: str) -> bool:
    return bool(re.search(r"(?im)^[ \t]{0,8}[\"']?(dependencies|channels)[\"']? ?:", text))


def read_conda_file(text: str, name: str, directory: Path, texts: Texts) -> Environment:
    """Read an environment.yml. Paths in its `pip` section are relative to `directory`."""
    document = parse_document(text.encode(), name)
    data = document.data if isinstance(document.data, dict) else {}
    if not isinstance(items := data.get("dependencies"), list):
        fix = "pass a file in the format of `conda env export`"
        raise BadInput(error("bad-source", "it has no list of `dependencies`", fix, name))
    if len(items) > MAX_ENTRIES:
        raise past_limit(f"more than {MAX_ENTRIES:,} entries", name)
    environment = Environment(name, data["name"] if isinstance(data.get("name"), str) else "")
    reader, specs = RequirementsReader(environment, texts), []
    for index, item in enumerate(items):
        where = document.where("dependencies", index)
        if isinstance(item, dict) and isinstance(item.get("pip", []), list):
            for inner, line in enumerate(item.get("pip", [])):
                if line:
                    place = document.where("dependencies", index, "pip", inner)
                    reader.add(str(line), place, directory)
        elif isinstance(item, str) and (spec := parse_spec(item, where)):
            specs.append(spec)
        elif item:
            fix = "write it as name=version, and import again"
            environment.findings.append(not_carried("an entry", "it is not a package", fix, where))
    add_conda_specs(environment, specs)
    if data.get("variables"):
        why, fix = "environment variables may contain secrets", "copy the harmless ones to `env`"
        environment.findings.append(
            not_carried("`variables`", why, fix, document.where("variables"))
        )
    return environment


def is_conda_list(text: str) -> bool:
    """Return whether `text` is the output of `conda list`, in any of its three formats."""
    headings = r"(?m)^(@EXPLICIT|# packages in environment at|# \$ conda create|# platform: \w+-)"
    return bool(re.search(headings, text) or re.search(r"(?m)^[\w.-]+=\d[\w.!+]*=[\w.+]+$", text))


def read_conda_list(text: str, name: str) -> Environment:
    """Read the output of `conda list`."""
    environment, specs = Environment(name), list[Spec]()
    if f"# platform: {ARM64.conda_subdir}" in text:
        environment.platform = str(ARM64)
    for number, line, _ in entries_of(text.replace("@EXPLICIT", "")):
        where = f"{name}:{number}"
        if len(specs) + len(environment.packages) > MAX_ENTRIES:
            raise past_limit(f"more than {MAX_ENTRIES:,} entries", name)
        if archive := re.search(r"/([^/]+)-([^/-]+)-([^/-]+)\.(?:conda|tar\.bz2)", line[:2000]):
            line = " ".join(archive.groups())
        if not (spec := parse_spec("=".join(line.split()[:3]), where)):
            fix = "write it as name=version, and import again"
            environment.findings.append(not_carried("a line", "it is not a package", fix, where))
        elif spec.build == "pypi_0":
            environment.packages.append(Package(spec.name, pinned(spec.version), where))
        else:
            specs.append(spec)
    add_conda_specs(environment, specs)
    return environment


def add_conda_specs(environment: Environment, specs: list[Spec]) -> None:
    """Add conda's packages as wheels or conda packages, and the clues that they give."""
    _add_packages(environment, specs)
    add_conda_clues(environment, specs)


def add_conda_clues(environment: Environment, specs: Iterable[Spec]) -> None:
    """Record what conda's packages reveal about Python, the platform, CUDA, cuDNN and NCCL."""
    by_name = {spec.name: spec for spec in specs}
    if python := by_name.get("python"):
        environment.python = python.series or environment.python
        environment.python_range = "" if python.series else python.versions
    environment.wants_nvcc |= not by_name.keys().isdisjoint(_WITH_NVCC)
    if any(name.endswith(ARM64.conda_subdir) for name in by_name):
        environment.platform = str(ARM64)
    for spec in by_name.values():
        if series := re.match(r"py(3)\.?(\d+)", spec.build):
            environment.python = environment.python or f"3.{series[2]}"
        if spec.name in ("cudnn", "nccl") and spec.series:
            # Other channels have patch releases that conda-forge lacks.
            environment.libraries[spec.name] = spec.series
        if spec.name == "pytorch":
            reason = f"conda's build {spec.build}"
            if cuda := re.search(r"cuda([1-9]\d)\.?(\d)", spec.build):
                environment.clues.append(Clue("cuda", f"{cuda[1]}.{cuda[2]}", reason, "torch"))
            elif "cpu" in spec.build:
                environment.clues.append(Clue("cpu", None, reason, "torch"))
    for name in filter(by_name.__contains__, ("cpuonly", "pytorch-cpu")):
        environment.clues.append(Clue("cpu", None, f"conda's {name}", "torch"))
    for name in filter(by_name.__contains__, (*_CUDA_NAMES, "pytorch-gpu")):
        version = by_name[name].series if name in _CUDA_NAMES else None
        environment.clues.append(Clue("cuda", version, f"conda's {name}"))


def _add_packages(environment: Environment, specs: list[Spec]) -> None:
    # Nobody lists these by hand, so a file that has them was exported.
    environment.is_complete |= any(spec.name in ("ncurses", "libffi") for spec in specs)
    from_pip = {package.name for package in environment.packages}
    left_out, moved = [], []
    for spec in specs:
        name = names.CONDA_TO_INDEX.get(spec.name, spec.name)
        is_python = "py" in spec.build or name == "pytorch"
        is_python &= name not in ("numpy-base", "python-abi")
        is_native = bool(spec.build) and "*" not in spec.build and name == spec.name
        if spec.name == "python" or name in from_pip:
            continue
        is_elsewhere = spec.channel and not names.CONDA_CHANNELS.match(spec.channel)
        if is_elsewhere or names.BIOCONDA_PROGRAMS.match(spec.name):
            channel = spec.channel or "bioconda"
            why = f"it comes from the channel {channel}, and a stack has only conda-forge"
            fix = "add it to packages.apt or packages.pip, if Debian or the index has it"
            environment.findings.append(not_carried(spec.name, why, fix, spec.where))
        elif names.CONDA_PROGRAMS.match(spec.name):
            # In an exported file, the solver chose the version, perhaps from another channel.
            is_wanted = (
                re.fullmatch(r"\d[\d.*]{0,20}", spec.version) and not environment.is_complete
            )
            environment.conda.append(f"{name}={spec.version}" if is_wanted else name)
        elif not is_python and (names.CONDA_PLUMBING.match(name) or is_native):
            left_out.append(spec.name)
        else:
            # OpenCV's wheels have more version fields than its conda packages.
            is_opencv = name.startswith("opencv") and spec.series
            versions = f"=={spec.series}.*" if is_opencv else spec.versions
            environment.packages.append(Package(name, versions, spec.where, is_from_conda=True))
            moved.append(name)
    if moved:
        message = f"conda's Python packages are replaced by wheels: {some(moved)}"
        fix = "if the package index lacks one of them, move it to packages.conda"
        environment.findings.append(note("assumed", message, fix, environment.source))
    if left_out:
        message = f"conda's libraries are left out, since the image has its own: {some(left_out)}"
        fix = "if your own code uses one of them, add it to packages.conda"
        environment.findings.append(note("not-carried", message, fix, environment.source))
