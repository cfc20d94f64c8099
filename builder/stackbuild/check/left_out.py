"""Warns of the files that a local source directory has, but its build does not see."""

from __future__ import annotations

from collections.abc import Iterator

from stackbuild.cache.source_archives import left_out_data
from stackbuild.findings import Finding, warning
from stackbuild.stack.file import StackFile
from stackbuild.stack.pip_entries import is_local_source

_SHOWN_PATHS = 10


def left_out_files(file: StackFile) -> Iterator[Finding]:
    """Yield a warning for each source directory whose package may lack data or libraries."""
    for index, text in enumerate(file.stack.packages.pip):
        directory = file.directory / text
        if is_local_source(text) and directory.is_dir() and (paths := left_out_data(directory)):
            more = [f"and {len(paths) - _SHOWN_PATHS} more"] if paths[_SHOWN_PATHS:] else []
            yield warning(
                "files-left-out",
                f"{text} is built without its hidden files and shared libraries",
                "if the package needs them, make an archive with `python -m build --sdist`, "
                "and list that in place of the directory; if not, waive files-left-out",
                file.where("packages", "pip", index),
                "\n".join([*paths[:_SHOWN_PATHS], *more]),
            )
