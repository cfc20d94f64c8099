"""Finds wheels that write one file with different content."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Iterator, Mapping, Sequence

from stackbuild.findings import Finding, error
from stackbuild.packages.wheel_contents import WheelContents

_SHOWN_PATHS = 5
# Nothing uses these: a project's own papers and tests that slipped into its wheel.
_STRAY = re.compile(
    r"(tests?|testing|docs?|examples?|benchmarks?|scripts|site-packages)/.*"
    r"|(?!.*\.(py|so|pth)$)[^/]+|.*\.pyc|[^/]+\.dist-info/.*"
    r"|(.*/)?(LICEN[CS]E|NOTICE|README|COPYING|CHANGELOG|py\.typed)[^/]*"
)
_SCHEME = re.compile(r"^[^/]+\.data/(?:purelib/|platlib/|(?=(scripts|data)/))")


def installed_files(contents: WheelContents, omitted: Sequence[str]) -> dict[str, str]:
    return {
        _SCHEME.sub(lambda match: "../" if match[1] else "", path): content
        for path, content in contents.files.items()
        if not any(fnmatch.fnmatchcase(path, pattern) for pattern in omitted)
    }


def file_conflicts(files: Mapping[str, Mapping[str, str]], where: str) -> Iterator[Finding]:
    """`files` has each wheel's `installed_files`."""
    first_writer: dict[str, str] = {}
    clashes: dict[tuple[str, str], list[str]] = {}
    for wheel, own in files.items():
        for path, content in own.items():
            other = first_writer.setdefault(path, wheel)
            if files[other][path] != content and not _STRAY.fullmatch(path):
                clashes.setdefault((other, wheel), []).append(path)
    for (one, other), paths in clashes.items():
        if all(_is_namespace(path, files[one], files[other]) for path in paths):
            continue
        paths.sort(key=lambda path: (".so" not in path, path))
        more = [f"and {len(paths) - _SHOWN_PATHS} more"] * (len(paths) > _SHOWN_PATHS)
        yield error(
            "file-conflict",
            f"{one} and {other} write the same files with different content",
            "keep one of the two; if either one's files will do, waive file-conflict",
            where,
            "\n".join([*paths[:_SHOWN_PATHS], *more]),
        )


def _is_namespace(path: str, *wheels: Mapping[str, str]) -> bool:
    """The `__init__.py` of a directory in which each wheel has something of its own."""
    directory, _, name = path.rpartition("/")
    below = [{inner for inner in files if inner.startswith(f"{directory}/")} for files in wheels]
    return name == "__init__.py" and bool(below[0] - below[1]) and bool(below[1] - below[0])
