"""Writes the build context of a plan's Dockerfile: every file that the Dockerfile installs."""

from __future__ import annotations

import itertools
import json
import os
import re
import shutil
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from stackbuild import resources
from stackbuild.archive_errors import reading
from stackbuild.copies.model import Copy, content_of
from stackbuild.engines.debian_seed import essential_packages, seed_entries
from stackbuild.fetch.downloads import Downloads
from stackbuild.lockfile.locked_file import LockedFile
from stackbuild.oci.entries import Entry, Kind
from stackbuild.oci.layer import write_layer
from stackbuild.packages.cuda_links import is_part_of_cuda, links_to
from stackbuild.packages.opening import open_package
from stackbuild.packages.requires_dist import amended_metadata
from stackbuild.packages.wheel import Wheel
from stackbuild.plan.model import Plan
from stackbuild.plan.steps import (
    BaseStep,
    BuiltWheelsStep,
    FilesStep,
    ScriptStep,
    mode_of_text,
)
from stackbuild.stack.values import CONTROL_CHARACTER
from stackbuild.templating import render
from stackbuild.workspace import Workspace


def multiline_env_of(plan: Plan) -> dict[str, str]:
    """Return the environment variables that ENV cannot express, such as those with line breaks."""
    env = plan.settings.env.items()
    return {name: text for name, text in env if CONTROL_CHARACTER.search(text.replace("\t", ""))}


def copies_of(plan: Plan) -> list[tuple[str, Copy]]:
    """Return the copies of each layer of files, each with a safe path in the build context."""
    copies = [copy for step in plan.steps_of(FilesStep) for copy in step.copies]
    names = (re.sub(r"[^\w.+-]", "_", copy.name, flags=re.ASCII).strip(".") for copy in copies)
    return [
        (f"files/{index}/{name or 'directory'}", copy)
        for index, (name, copy) in enumerate(zip(names, copies, strict=True), 1)
    ]


def _template(name: str) -> str:
    return (resources.TEMPLATES / name).read_text("utf-8")


class Context:
    """Writes the build context of one plan into the directory `root`."""

    def __init__(self, workspace: Workspace, plan: Plan, root: Path) -> None:
        self._workspace = workspace
        self._plan = plan
        self._root = root
        self._cuda_links: list[Entry] = []
        self._downloads = Downloads(
            workspace, plan.directory, plan.lock.debian.snapshot, indexes=plan.stack.indexes
        )

    def write(self) -> None:
        """Download the plan's files, and write the whole context."""
        plan, lock = self._plan, self._plan.lock
        if plan.installation:
            self._downloads.get_all(plan.installation.installers)
        self._downloads.get_all((*lock.installed_debs, *lock.conda, *lock.wheels))
        self._downloads.get_all(
            file for step in plan.steps_of(FilesStep) for file in step.downloads()
        )
        with self._workspace.task("write the Dockerfile's context"):
            for base in plan.steps_of(BaseStep):
                self._debian("debian", base)
            for script in plan.steps_of(ScriptStep):
                # The stack's commands are written in the Dockerfile itself.
                if script.name != "run":
                    self._script(script)
            self._archive("python/python.tar.gz", self._conda_entries(lock.conda))
            self._files("python/wheels", lock.wheels)
            self._amendments()
            if lock.cuda:
                self._archive("python/cuda-links.tar.gz", self._links_so_far(lock.wheels))
            if plan.builds:
                self._source_builds()
            for name, text in self._texts().items():
                self._text(name, text)
            for name, copy in copies_of(plan):
                self._copy(name, copy)

    def _texts(self) -> dict[str, str]:
        plan = self._plan

        def requirements(*, trimmed: bool) -> str:
            wheels = [
                wheel for wheel in plan.lock.wheels if (wheel.name in plan.omitted) == trimmed
            ]
            return render("requirements.txt", wheels=wheels)

        texts = {
            "python/wheels/requirements.txt": requirements(trimmed=False),
            "scripts/owners.sh": _template("scripts/owners.sh"),
        }
        if plan.omitted:
            texts |= {
                "python/wheels/trimmed.txt": requirements(trimmed=True),
                "python/wheels/omitted.json": json.dumps(dict(plan.omitted), indent=2) + "\n",
                "python/wheels/trim_wheels.py": _template("trim_wheels.py"),
            }
        texts |= {f"metadata/{path}": text for path, text in plan.last_layer.files.items()}
        if multiline := multiline_env_of(plan):
            texts["scripts/with-env.sh"] = render("scripts/with-env.sh", env=multiline)
        return texts

    def _script(self, step: ScriptStep) -> None:
        self._text(f"scripts/{step.name}.sh", step.script)
        for name, text in step.texts.items():
            self._text(f"{step.name}/{name}", text)
        self._files(step.name, step.installers)

    def _debian(self, directory: str, step: BaseStep) -> None:
        self._downloads.get_all(step.debian.packages)
        seed = seed_entries(essential_packages(step.debian), self._plan.platform, self._downloads)
        self._archive(f"{directory}/seed.tar.gz", seed)
        self._text(f"{directory}/configure.sh", step.script)
        for deb in step.debian.packages:
            self._link(f"{directory}/debs/{deb.stage}/{deb.filename}", self._downloads.get(deb))

    def _files(self, directory: str, files: Sequence[LockedFile]) -> None:
        for file, path in zip(files, self._downloads.get_all(files), strict=True):
            self._link(f"{directory}/{file.filename}", path)

    def _amendments(self) -> None:
        for step in self._plan.amendments:
            self._text("python/wheels/amend_wheels.py", _template("amend_wheels.py"))
            for file in step.files:
                with reading(file.filename):
                    name, content = Wheel(self._downloads.get(file), step.prefix).metadata()
                amended = amended_metadata(content, step.versions)
                self._file(f"python/wheels/amended/{name}", [amended], 0o644)

    def _source_builds(self) -> None:
        lock = self._plan.lock
        for lower in self._plan.compiler_base:
            if isinstance(lower, BaseStep):
                self._debian("compilers", lower)
            elif isinstance(lower, ScriptStep):
                self._script(lower)
        if lock.toolchain and lock.toolchain.conda:
            entries = self._conda_entries(lock.toolchain.conda)
            self._archive("compilers/nvcc.tar.gz", itertools.chain(entries, self._links_so_far(())))
        steps = (build for step in self._plan.steps_of(BuiltWheelsStep) for build in step.below)
        for source, build in zip(self._plan.builds, steps, strict=True):
            assert isinstance(build, ScriptStep)
            directory = f"sources/{source.archive.name}"
            self._link(
                f"{directory}/{source.archive.filename}", self._downloads.get(source.archive)
            )
            self._files(f"{directory}/wheels", source.wheels)
            requirements = render("requirements.txt", wheels=source.wheels)
            texts = {
                "build.sh": build.script,
                "wheels/requirements.txt": requirements,
                **build.texts,
            }
            for name, text in texts.items():
                self._text(f"{directory}/{name}", text)

    def _conda_entries(self, files: Sequence[LockedFile]) -> Iterator[Entry]:
        self._downloads.get_all(files)
        for file in reversed(files):
            yield from self._entries(file)

    def _entries(self, file: LockedFile) -> Iterator[Entry]:
        paths = []
        with reading(file.filename):
            package = open_package(file, self._downloads.get(file), self._plan.prefix)
            for entry in package.entries(dict):
                paths.append(entry.path)
                yield entry
        if is_part_of_cuda(file):
            self._cuda_links += links_to(file, paths)

    def _links_so_far(self, wheels: Sequence[LockedFile]) -> Iterator[Entry]:
        """Yield the CUDA symlinks for `wheels` and for conda packages read since the last call."""
        for wheel in filter(is_part_of_cuda, wheels):
            # Only the names are needed, and no content is read.
            deque(self._entries(wheel), maxlen=0)
        links, self._cuda_links = self._cuda_links, []
        yield from reversed(links)

    def _text(self, name: str, text: str) -> None:
        self._file(name, [text.encode()], mode_of_text(text))

    def _directory(self, path: Path) -> None:
        """Create a directory and its parents with mode 755.

        COPY keeps modes, so they must not depend on the umask.
        """
        if path != self._root.parent and not path.is_dir():
            self._directory(path.parent)
            path.mkdir(parents=True)
            path.chmod(0o755)

    def _place(self, name: str) -> Path:
        self._directory((self._root / name).parent)
        return self._root / name

    def _file(self, name: str, content: Iterable[bytes], mode: int) -> None:
        with self._place(name).open("wb") as stream:
            stream.writelines(content)
        (self._root / name).chmod(mode)

    def _archive(self, name: str, entries: Iterable[Entry]) -> None:
        write_layer(entries, self._place(name), self._workspace.compressors)

    def _link(self, name: str, blob: Path) -> None:
        try:
            os.link(blob, self._place(name))
        except OSError:
            shutil.copyfile(blob, self._place(name))

    def _copy(self, name: str, copy: Copy) -> None:
        for item in copy.items:
            target = f"{name}/{item.relative}".rstrip("/")
            if item.kind is Kind.DIRECTORY:
                self._directory(self._root / target)
            elif item.kind is Kind.SYMLINK:
                self._place(target).symlink_to(item.content)
            elif isinstance(item.source, LockedFile) and item.mode == 0o644:
                self._link(target, self._downloads.get(item.source))
            else:
                self._file(target, content_of(item, self._downloads.get), item.mode)
