"""Lists and hashes the local files that an entry of `files` selects."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from stackbuild.copies.exclusions import Exclusions
from stackbuild.copies.model import Copy, Item
from stackbuild.fileio import sha256_of_file
from stackbuild.findings import BadInput, Finding, error, note, warning
from stackbuild.oci.entries import WHITEOUT, Kind, plain_mode
from stackbuild.outputs import is_output
from stackbuild.project.ignore_files import ignored_by
from stackbuild.stack.file import StackFile

_MAX_NAMED_OUTPUTS = 5


@dataclass(frozen=True)
class LocalFiles:
    """How this machine's files are read."""

    hash: Callable[[Path], str] = sha256_of_file
    # stackbuild's cache, which CI jobs often keep inside the checkout.
    cache: Path | None = None


def scan_entry(file: StackFile, index: int, local: LocalFiles) -> tuple[Copy, list[Finding]]:
    """Return what the entry `index` of the stack's `files` copies, and what is odd about it."""
    entry, scan = file.stack.files[index], _Scan(file, index, local)
    source = file.directory / entry.source
    is_named = source.is_dir() or not entry.target.endswith("/")
    target = posixpath.normpath(entry.target) if is_named else entry.target + source.name
    items = tuple(scan.walk(source, "", ()))
    copy = Copy(target, source.name, items, source.is_dir(), file.where("files", index))
    return copy, list(scan.findings(copy))


class _Scan:
    def __init__(self, file: StackFile, index: int, local: LocalFiles) -> None:
        self._file, self._index, self._local = file, index, local
        self._entry = entry = file.stack.files[index]
        self._exclusions = Exclusions(entry.exclude)
        self._is_ignored = None
        if entry.ignore:
            source = file.directory / entry.source
            self._is_ignored = ignored_by(file.directory / entry.ignore, source)
        self._cache = local.cache and os.path.realpath(local.cache)
        self._outputs: list[str] = []
        self._has_excluded = False

    def walk(
        self, path: Path, relative: str, above: tuple[Path, ...], depth: int = 0
    ) -> Iterator[Item]:
        """Yield the items at and below `path`.

        `above` holds the directories that lead to it, to detect a loop of links. `depth` counts the
        levels below the copied directory, or below the last link that was followed.
        """
        if relative and path.is_symlink():
            target = os.readlink(path)
            climbs = posixpath.normpath(target).split("/").count("..")
            leads_outside = target.startswith("/") or climbs >= depth
            if not (leads_outside and self._entry.follow_links and os.path.exists(path)):
                yield Item(relative, path, Kind.SYMLINK, 0o777, 0, target, leads_outside)
                return
            if path.is_dir() and any(path.samefile(parent) for parent in above):
                raise self._refusal(f"{path} is a link to a directory that contains it")
            depth = 0
        if path.is_dir():
            yield from self._directory(path, relative, above, depth)
        elif path.is_file() and not path.name.startswith(WHITEOUT):
            status, mode = path.stat(), self._entry.mode
            bits = int(mode, 8) if mode else plain_mode(status.st_mode)
            yield Item(relative, path, Kind.FILE, bits, status.st_size, self._local.hash(path))
        else:
            raise self._refusal(f"an image cannot contain {path}")

    def _directory(
        self, path: Path, relative: str, above: tuple[Path, ...], depth: int
    ) -> Iterator[Item]:
        items: list[Item] = []
        outputs_before = len(self._outputs)
        for name in sorted(os.listdir(path)):
            child, below = path / name, posixpath.join(relative, name)
            if self._is_excluded(child, below):
                self._has_excluded = True
            elif is_output(child) or (child.is_dir() and os.path.realpath(child) == self._cache):
                self._outputs.append(below)
            else:
                items += self.walk(child, below, (*above, path), depth + 1)
        # A directory that only holds outputs was made for them, and must not change the image.
        if items or not relative or len(self._outputs) == outputs_before:
            yield Item(relative, path, Kind.DIRECTORY, 0o755)
            yield from items

    def _is_excluded(self, path: Path, relative: str) -> bool:
        is_directory = path.is_dir() and (self._entry.follow_links or not path.is_symlink())
        verdict = self._exclusions.verdict(relative, is_directory)
        if verdict is None and self._is_ignored:
            return self._is_ignored(relative, is_directory)
        return bool(verdict)

    def _refusal(self, message: str) -> BadInput:
        where = self._file.where("files", self._index)
        return BadInput(error("invalid-value", message, "remove it, or add it to `exclude`", where))

    def findings(self, copy: Copy) -> Iterator[Finding]:
        source = self._entry.source
        for pattern in self._exclusions.unused:
            message = f"the pattern {pattern!r} matches nothing that {source} would copy"
            fix = f"remove it, or write it relative to {source}, as in a .gitignore file there"
            number = self._entry.exclude.index(pattern)
            where = self._file.where("files", self._index, "exclude", number)
            yield warning("unused-exclude", message, fix, where)
        if self._has_excluded and len(copy.items) == 1:
            message = f"everything in {source} is left out"
            yield warning("nothing-copied", message, "check `exclude` and `ignore`", copy.where)
        if self._outputs:
            names = ", ".join(self._outputs[:_MAX_NAMED_OUTPUTS])
            more = " and more" if self._outputs[_MAX_NAMED_OUTPUTS:] else ""
            message = f"stackbuild's own output is not copied: {names}{more}"
            yield note("output-left-out", message, where=copy.where)
