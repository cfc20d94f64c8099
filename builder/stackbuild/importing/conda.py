"""Reads conda's environment.yml, and gives conda's packages their meaning."""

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
from stackbuild.importing.text import MAX_ENTRIES, Texts, past_limit
from stackbuild.platforms import ARM64
from stackbuild.stack.values import package_name
from stackbuild.stack.yaml_reader import parse_document

_SPEC = re.compile(r"(\w[\w.-]*) ?(?:(==?)? ?([<>!~]=?[^= ]+|[\d*][^= ]*)(?:[= ]([\w.*+]+))?)?")
# The first that is there counts: conda installs parts of a newer CUDA beside pytorch-cuda.
_CUDA_NAMES = ("pytorch-cuda", "cudatoolkit", "cuda-cudart", "cuda-toolkit", "cuda", "cuda-version")


@dataclass(frozen=True)
class Spec:
    name: str
    version: str = ""
    build: str = ""
    where: str = ""
    is_exact: bool = False

    @property
    def series(self) -> str | None:
        match = re.match(r"\d+\.\d+", self.version)
        return match[0] if match else None

    @property
    def versions(self) -> str:
        """As pip writes it. To conda, =1.2 is any 1.2.x."""
        text = self.version
        if text[:1].isdigit():
            is_exact = "*" not in text and (self.is_exact or text.count(".") > 1)
            text = pinned(text) if is_exact else f"=={text.rstrip('.*')}.*"
        with suppress(ValueError):
            return str(SpecifierSet(text))
        return ""


def parse_spec(text: str, where: str = "") -> Spec | None:
    text = re.sub(r"(?<=[<>=,]) | (?=,)", "", " ".join(text[:300].lower().split()))
    if not (match := _SPEC.fullmatch(text.rpartition("::")[2])) or not match[0].isascii():
        return None
    name, sign, version, build = match.groups("")
    return Spec(package_name(name), version, build, where, sign == "==" or bool(build))


def is_conda_file(text: str) -> bool:
    return bool(re.search(r"(?im)^[ \t]{0,8}[\"']?(dependencies|channels)[\"']? ?:", text))


def read_conda_file(text: str, name: str, directory: Path, texts: Texts) -> Environment:
    document = parse_document(text.encode(), name)
    data = document.data if isinstance(document.data, dict) else {}
    if not isinstance(items := data.get("dependencies"), list):
        fix = "name a file as `conda env export` writes it"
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
            environment.findings.append(not_carried("an entry", "it is no package", fix, where))
    _add_packages(environment, specs)
    add_conda_clues(environment, specs)
    if data.get("variables"):
        why, fix = "they may hold secrets", "copy the harmless ones under `env`"
        environment.findings.append(
            not_carried("`variables`", why, fix, document.where("variables"))
        )
    return environment


def add_conda_clues(environment: Environment, specs: Iterable[Spec]) -> None:
    by_name = {spec.name: spec for spec in specs}
    if python := by_name.get("python"):
        environment.python = python.series or environment.python
        environment.python_range = "" if python.series else python.versions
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
    # Nobody asks for these, so the file was exported.
    environment.is_complete = any(spec.name in ("ncurses", "libffi") for spec in specs)
    from_pip = {package.name for package in environment.packages}
    left_out, moved = [], []
    for spec in specs:
        name = names.CONDA_TO_INDEX.get(spec.name, spec.name)
        is_python = "py" in spec.build or name == "pytorch"
        is_python &= name not in ("numpy-base", "python-abi")
        is_native = bool(spec.build) and "*" not in spec.build and name == spec.name
        if spec.name == "python" or name in from_pip:
            continue
        if names.CONDA_PROGRAMS.match(spec.name):
            # In an export, its version was the solver's choice, and perhaps another channel's.
            is_wanted = (
                re.fullmatch(r"\d[\d.*]{0,20}", spec.version) and not environment.is_complete
            )
            environment.conda.append(f"{name}={spec.version}" if is_wanted else name)
        elif not is_python and (names.CONDA_PLUMBING.match(name) or is_native):
            left_out.append(spec.name)
        else:
            # The wheels of OpenCV have more fields than conda's packages.
            is_opencv = name.startswith("opencv") and spec.series
            versions = f"=={spec.series}.*" if is_opencv else spec.versions
            environment.packages.append(Package(name, versions, spec.where))
            moved.append(name)
    if moved:
        message = f"conda's Python packages are taken as wheels: {some(moved)}"
        fix = "move one to packages.conda if the index lacks it"
        environment.findings.append(note("assumed", message, fix, environment.source))
    if left_out:
        message = (
            f"conda's libraries are left out, since the image brings its own: {some(left_out)}"
        )
        fix = "name one under packages.conda if your own code uses it"
        environment.findings.append(note("not-carried", message, fix, environment.source))
