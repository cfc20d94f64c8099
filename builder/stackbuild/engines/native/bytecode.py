"""Compiles each package's modules separately, with the image's Python, and caches the result."""

from __future__ import annotations

import itertools
import os
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import astuple
from pathlib import Path

from stackbuild import resources
from stackbuild.archive_errors import reading
from stackbuild.cache.keys import cache_key
from stackbuild.engines.debian_seed import seed_entries
from stackbuild.fetch.downloads import Downloads
from stackbuild.fileio import sha256_of_file
from stackbuild.findings import Fault, error
from stackbuild.images.layers import recall_layer, remember_layer, store_layer
from stackbuild.lockfile.locked_file import LockedFile
from stackbuild.oci.image import assemble
from stackbuild.oci.layer import Layer
from stackbuild.packages.opening import open_package
from stackbuild.packages.prefix import Bytecode, Package
from stackbuild.plan.steps import Interpreter
from stackbuild.runtime.interface import Command, Root, Runtime, last_lines, started
from stackbuild.workspace import Workspace

_LENGTH_BYTES = 8
# The interpreter's files that compiling never opens. Leaving them out makes unpacking faster.
_NOT_NEEDED = re.compile(
    r"\.a$|/(gconv|include|share)/"
    r"|/python3\.\d+/(?!(encodings|lib-dynload|re|collections|importlib)/)[^/]+/"
)


class Compiler:
    """Compiles packages to bytecode in the background, once for each package."""

    def __init__(
        self,
        workspace: Workspace,
        interpreter: Interpreter,
        downloads: Downloads,
        runtime: Callable[[], Runtime],
        *,
        use_cache: bool,
    ) -> None:
        self._workspace = workspace
        self._interpreter = interpreter
        self._downloads = downloads
        self._runtime = runtime
        self._use_cache = use_cache
        self._pool = workspace.pool(workspace.settings.jobs)
        self._lock = threading.Lock()
        self._starting = threading.Lock()
        self._started: dict[LockedFile, Future[Path | None]] = {}
        self._root: Root | None = None

    def start(self, file: LockedFile, package: Package, omitted: Sequence[str]) -> Bytecode:
        """Start compiling `package`, and return a function that waits for its bytecode."""
        if not self._interpreter.prefix.has_bytecode:
            return dict
        with self._starting:
            if file not in self._started:
                self._started[file] = self._pool.submit(self._compile, file, package, omitted)
        compiled = self._started[file]
        return lambda: dict(_read_frames(result)) if (result := compiled.result()) else {}

    def _compile(self, file: LockedFile, package: Package, omitted: Sequence[str]) -> Path | None:
        workspace, cache = self._workspace, self._workspace.cache
        key = cache_key(cache, Compiler, [file.sha256, omitted, self._interpreter.python.sha256])
        known = cache.recall("bytecode", key) if self._use_cache else None
        if known and (blob := cache.checked_blob(known)):
            return blob
        with cache.scratch() as scratch, workspace.task(f"compile {file.name}"):
            with (scratch / "sources").open("wb") as sources, reading(file.filename):
                for name, source in package.modules():
                    for part in (os.fsencode(name), source):
                        sources.write(len(part).to_bytes(_LENGTH_BYTES, "little") + part)
                if not sources.tell():
                    return None
            self._run(file, scratch)
            sha256 = sha256_of_file(scratch / "compiled")
            blob = cache.add_blob(scratch / "compiled", sha256)
        cache.remember("bytecode", key, sha256)
        return blob

    def _run(self, file: LockedFile, scratch: Path) -> None:
        program = (resources.TEMPLATES / "compile_bytecode.py").read_text("utf-8")
        argv = [self._interpreter.prefix.interpreter, "-BSs", "-Wignore", "-Xutf8", "-c", program]
        with (
            (scratch / "sources").open("rb") as stdin,
            (scratch / "compiled").open("wb") as stdout,
            (scratch / "log").open("wb") as stderr,
            started(
                self._open_root(),
                Command(argv, {"PYTHONHASHSEED": "0"}),
                self._workspace.cancellation,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
            ) as process,
        ):
            process.wait()
        if process.returncode:
            log = last_lines((scratch / "log").read_bytes())
            self._workspace.cache.check_disk_space(log.encode())
            message = f"compiling {file.name} failed (exit status {process.returncode})"
            fix = "build again; if it fails again, report a bug"
            raise Fault(error("script-failed", message, fix, detail=log))

    def _open_root(self) -> Root:
        with self._lock:
            if self._root is None:
                image = assemble(self._interpreter.platform.arch, [self._interpreter_layer()])
                self._root = self._workspace.cleanup.enter_context(self._runtime().open(image))
            return self._root

    def _interpreter_layer(self) -> Layer:
        """Return a layer with only Python and its libraries.

        It is cached, because making it takes longer than compiling a small package.
        """
        prefix, python = self._interpreter.prefix, self._interpreter.python
        libraries = self._interpreter.libraries
        inputs = [[file.sha256 for file in (*libraries, python)], astuple(prefix)]
        key = cache_key(self._workspace.cache, Compiler, ["interpreter", inputs])
        if self._use_cache and (layer := recall_layer(self._workspace, key)):
            return layer
        entries = itertools.chain(
            seed_entries(libraries, self._interpreter.platform, self._downloads),
            open_package(python, self._downloads.get(python), prefix).entries(dict),
        )
        with reading("Python or one of its libraries"):
            needed = (entry for entry in entries if not _NOT_NEEDED.search(entry.path))
            layer = store_layer(self._workspace, needed)
        remember_layer(self._workspace, key, layer)
        return layer


def _read_frames(path: Path) -> Iterator[tuple[str, bytes]]:
    with path.open("rb") as stream:

        def frame() -> bytes:
            return stream.read(int.from_bytes(stream.read(_LENGTH_BYTES), "little"))

        while name := frame():
            yield os.fsdecode(name), frame()
