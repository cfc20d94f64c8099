"""Finds and reads the log files of one job."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import IO

from stackbuild.archive_errors import reading
from stackbuild.explain.log_summary import LogSummary
from stackbuild.explain.reading import NotText, blocks
from stackbuild.explain.signatures import Signatures
from stackbuild.explain.versions import Versions
from stackbuild.findings import BadInput, Finding, error

MAX_FILES = 20_000
# Beside logs, a job's directory holds its code and its results, which may quote any error.
_NOT_LOGS = (
    ".py",
    ".pyc",
    ".sh",
    ".md",
    ".yaml",
    ".yml",
    ".ipynb",
    ".ckpt",
    ".pt",
    ".pth",
    ".bin",
    ".safetensors",
    ".pdparams",
    ".npy",
    ".so",
)


def read_logs(
    logs: Sequence[str | Path | IO[bytes]],
    known: Signatures,
    versions: Versions,
    remarks: list[Finding],
) -> Iterator[LogSummary]:
    def read(source: Path | IO[bytes]) -> LogSummary:
        story = LogSummary(str(source) if isinstance(source, Path) else "standard input")
        try:
            opened = source.open("rb") if isinstance(source, Path) else nullcontext(source)
            with opened as stream, reading(story.file, "name the log as text"):
                for block in blocks(stream):
                    story.read(block, known)
                    versions.read(block)
        except OSError as cause:
            raise BadInput(
                error("unreadable", f"{story.file}: {cause.strerror}", "check the path")
            ) from cause
        except NotText as cause:
            fix = "name a log; unpack an archive first"
            raise BadInput(error("encoding", f"{story.file} is not text", fix)) from cause
        except BadInput as failure:
            # A job that is killed leaves its compressed log cut short.
            remarks.extend(replace(one, severity="warning") for one in failure.findings)
        return story

    for log in logs:
        source = Path(log) if isinstance(log, str | Path) else log
        if not isinstance(source, Path) or not source.is_dir():
            yield read(source)
            continue
        count = 0
        for path in _files_in(source):
            try:
                yield read(path)
                count += 1
            except BadInput as failure:
                remarks += [
                    replace(f, severity="warning")
                    for f in failure.findings
                    if f.code == "unreadable"
                ]
        if not count:
            raise BadInput(error("unreadable", f"{source} holds no log", "name a file of text"))


def _files_in(directory: Path) -> list[Path]:
    paths: list[Path] = []
    for parent, directories, names in os.walk(directory):
        directories[:] = [
            name for name in directories if name[0] != "." and name != "site-packages"
        ]
        paths += [Path(parent, name) for name in names if not name.lower().endswith(_NOT_LOGS)]
        if len(paths) > MAX_FILES:
            message = f"{directory} holds more than {MAX_FILES:,} files"
            raise BadInput(error("input-limit", message, "name the directory of one job's logs"))
    # Rank 2 before rank 10.
    return sorted(
        filter(Path.is_file, paths), key=lambda p: re.sub(r"\d+", lambda n: n[0].zfill(9), str(p))
    )
