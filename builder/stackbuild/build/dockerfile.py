"""Renders a plan as a Dockerfile and its context, which build with no stackbuild and no network."""

from __future__ import annotations

import json
import os
import re
import shutil
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from stackbuild import resources
from stackbuild.ascend.image import INSTALLED_FOLDERS
from stackbuild.build.debian_seed import essential_packages, seed_entries
from stackbuild.build.environment import BASE_PATH
from stackbuild.build.plan import BASH, BUILD_ENV, Plan
from stackbuild.build.steps import BaseStep, FilesStep, ScriptStep, TextStep, mode_of_text
from stackbuild.build.templating import render
from stackbuild.build.user_files import Copy, unchanged_chunks
from stackbuild.fileio import remove_tree, write_atomically
from stackbuild.findings import BadInput, Finding, error, warning
from stackbuild.oci.entries import Entry, Kind
from stackbuild.oci.layer import write_layer
from stackbuild.packages.conda import CondaPackage
from stackbuild.packages.damage import reading
from stackbuild.packages.prefix import PREFIX
from stackbuild.stack.values import CONTROL_CHARACTER
from stackbuild.store.downloads import Downloads
from stackbuild.store.workspace import Workspace

CONTEXT = "context"
_SEAL = b"\n# `stackbuild render` replaces this file only while it is unedited: "
_WITH_ENV = "/usr/local/bin/stackbuild-env"


def _multiline_env(plan: Plan) -> dict[str, str]:
    """The variables that ENV has no way to spell."""
    env = plan.settings.env.items()
    return {name: text for name, text in env if CONTROL_CHARACTER.search(text.replace("\t", ""))}


def _copies(plan: Plan) -> list[tuple[str, Copy]]:
    """Each copy, with a plain name for it in the context."""
    copies = [copy for step in plan.steps_of(FilesStep) for copy in step.copies]
    names = (re.sub(r"[^\w.+-]", "_", copy.name, flags=re.ASCII).strip(".") for copy in copies)
    return [
        (f"files/{index}/{name or 'folder'}", copy)
        for index, (name, copy) in enumerate(zip(names, copies, strict=True), 1)
    ]


def render_dockerfile(plan: Plan) -> str:
    multiline = _multiline_env(plan)
    launcher = [_WITH_ENV] if multiline else []
    return render(
        "Dockerfile",
        plan=plan,
        prefix=f"/{PREFIX}",
        pip=next(wheel for wheel in plan.lock.wheels if wheel.name == "pip"),
        scripts={step.name for step in plan.steps_of(ScriptStep)},
        env={name: text for name, text in plan.settings.env.items() if name not in multiline},
        multiline_env=multiline,
        launcher=launcher,
        base_path=BASE_PATH,
        cann_folders=INSTALLED_FOLDERS,
        build_env=BUILD_ENV,
        copies=_copies(plan),
        commands=[[*launcher, *BASH, command] for command in plan.commands],
    )


def _seal_of(text: bytes) -> bytes:
    return f"{zlib.crc32(text):08x}\n".encode()


def write_folder(
    workspace: Workspace, plan: Plan, folder: Path, *, dockerfile_only: bool, force: bool = False
) -> list[Finding]:
    """Replaces what an earlier render wrote, and nothing else unless `force` is set."""
    dockerfile, context = folder / "Dockerfile", folder / CONTEXT
    if folder.exists() and not folder.is_dir():
        raise BadInput(error("usage", f"{folder} is not a folder", "name a folder", "--output"))
    text, _, seal = (dockerfile.read_bytes() if dockerfile.is_file() else b"").rpartition(_SEAL)
    for path in () if force or seal == _seal_of(text) else (dockerfile, context):
        if os.path.lexists(path):
            message = f"{path} was edited, or not written by stackbuild"
            raise BadInput(error("exists", message, "choose another folder, or pass --force"))
    unfinished = folder / f".{CONTEXT}.tmp"
    if not dockerfile_only:
        try:
            remove_tree(unfinished)
            _Context(workspace, plan, unfinished).write()
        except BaseException:
            remove_tree(unfinished)
            raise
    text = render_dockerfile(plan).encode()
    write_atomically(dockerfile, text + _SEAL + _seal_of(text))
    if not dockerfile_only:
        remove_tree(context)
        unfinished.rename(context)
    return [
        warning(
            "multiline-env",
            f"ENV cannot hold the line breaks of {name}, so the Dockerfile's entrypoint sets it",
            "use the native engine if something bypasses the entrypoint",
        )
        for name in _multiline_env(plan)
    ]


class _Context:
    def __init__(self, workspace: Workspace, plan: Plan, root: Path) -> None:
        self._workspace = workspace
        self._plan = plan
        self._root = root
        self._downloads = Downloads(workspace, plan.folder, plan.lock.debian.snapshot)

    def write(self) -> None:
        plan, lock = self._plan, self._plan.lock
        for installer, path in zip(
            lock.cann or (), self._downloads.get_all(lock.cann or ()), strict=True
        ):
            self._link(f"cann/{installer.filename}", path)
        self._downloads.get_all((*lock.debian.packages, *lock.conda, *lock.wheels))
        with self._workspace.task("write the Dockerfile's context"):
            seed = seed_entries(essential_packages(lock.debian), plan.platform, self._downloads)
            self._archive("debian/seed.tar.gz", seed)
            self._archive("python/python.tar.gz", self._conda_entries())
            for deb in lock.debian.packages:
                self._link(f"debian/debs/{deb.stage}/{deb.filename}", self._downloads.get(deb))
            for wheel in lock.wheels:
                self._link(f"python/wheels/{wheel.filename}", self._downloads.get(wheel))
            for name, text in self._texts().items():
                self._file(name, [text.encode()], mode_of_text(text))
            for name, copy in _copies(plan):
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
            "scripts/configure-debian.sh": plan.steps_of(BaseStep)[0].script,
            "scripts/owners.sh": (resources.TEMPLATES / "scripts/owners.sh").read_text("utf-8"),
        }
        if plan.omitted:
            texts |= {
                "python/wheels/trimmed.txt": requirements(trimmed=True),
                "python/wheels/omitted.json": json.dumps(dict(plan.omitted), indent=2) + "\n",
                "python/wheels/trim_wheels.py": (resources.TEMPLATES / "trim_wheels.py").read_text(
                    "utf-8"
                ),
            }
        for script in plan.steps_of(ScriptStep):
            # The stack's commands stand in the Dockerfile itself.
            if script.name != "run":
                texts[f"scripts/{script.name}.sh"] = script.script
                texts |= {f"{script.name}/{name}": text for name, text in script.texts.items()}
        for step in plan.steps_of(TextStep):
            texts |= {f"metadata/{path}": text for path, text in step.files.items()}
        if multiline := _multiline_env(plan):
            texts["scripts/with-env.sh"] = render("scripts/with-env.sh", env=multiline)
        return texts

    def _conda_entries(self) -> Iterator[Entry]:
        for file in reversed(self._plan.lock.conda):
            with reading(file.filename):
                yield from CondaPackage(self._downloads.get(file), self._plan.prefix).entries(dict)

    def _folder(self, path: Path) -> None:
        """COPY keeps modes, so they must not depend on the umask."""
        if path != self._root.parent and not path.is_dir():
            self._folder(path.parent)
            path.mkdir(parents=True)
            path.chmod(0o755)

    def _place(self, name: str) -> Path:
        self._folder((self._root / name).parent)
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
            if item.kind is Kind.FOLDER:
                self._folder(self._root / target)
            elif item.kind is Kind.SYMLINK:
                self._place(target).symlink_to(item.content)
            else:
                self._file(target, unchanged_chunks(item), item.mode)
