"""Finds wheels that install the same file with different content."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Iterator, Mapping, Sequence

from stackbuild.check.waivers import waived
from stackbuild.findings import Finding, error
from stackbuild.packages.wheel_contents import WheelContents
from stackbuild.stack.values import package_name

_SHOWN_PATHS = 5
# No program uses these when it runs: headers, and stray documents, tests and build scripts.
_STRAY = re.compile(
    r"(tests?|testing|docs?|examples?|benchmarks?|scripts|site-packages)/.*"
    r"|(?!.*\.(py|so|pth)$)[^/]+|build_backend\.py|setup\.py|conftest\.py|.*\.pyc|[^/]+\.dist-info/.*"
    r"|(.*/)?include/.*|(.*/)?(LICEN[CS]E|NOTICE|README|COPYING|CHANGELOG|py\.typed)[^/]*"
)
_SCHEME = re.compile(r"^[^/]+\.data/(?:purelib/|platlib/|(?=(scripts|data)/))")


def installed_files(contents: WheelContents, omitted: Sequence[str]) -> dict[str, str]:
    """Return a wheel's `files` by their installed paths, without the `omitted` patterns."""
    return {
        _SCHEME.sub(lambda match: "../" if match[1] else "", path): content
        for path, content in contents.files.items()
        if not any(fnmatch.fnmatchcase(path, pattern) for pattern in omitted)
    }


def file_conflicts(
    files: Mapping[str, Mapping[str, str]], where: str, waivers: Mapping[str, str]
) -> Iterator[Finding]:
    """Report an error for each pair of wheels that install different files at one path.

    `files` has each wheel's `installed_files`. The waiver file-conflict/A/B accepts one pair.
    """
    first_writer: dict[str, str] = {}
    conflicts: dict[tuple[str, str], list[str]] = {}
    for wheel, own in files.items():
        for path, content in own.items():
            other = first_writer.setdefault(path, wheel)
            if files[other][path] != content and not _STRAY.fullmatch(path):
                conflicts.setdefault((other, wheel), []).append(path)
    for (one, other), paths in conflicts.items():
        if all(_is_namespace(path, files[one], files[other]) for path in paths):
            continue
        paths.sort(key=lambda path: (".so" not in path, path))
        shown = paths[:_SHOWN_PATHS]
        if len(paths) > _SHOWN_PATHS:
            shown.append(f"and {len(paths) - _SHOWN_PATHS} more")
        finding = error(
            "file-conflict",
            f"{one} and {other} write the same files with different content",
            "remove one of the two or list it under `excludes`, "
            f"or waive file-conflict/{one}/{other} if either one's files are acceptable",
            where,
            "\n".join(shown),
        )
        named = (
            code for code in waivers if {*map(package_name, code.split("/")[1:])} == {one, other}
        )
        yield waived(finding, waivers[code]) if (code := next(named, None)) else finding


def _is_namespace(path: str, *wheels: Mapping[str, str]) -> bool:
    """Return whether `path` is the `__init__.py` of a package that two wheels share.

    That is so if each wheel has files in the directory that the other lacks.
    """
    directory, _, name = path.rpartition("/")
    below = [{inner for inner in files if inner.startswith(f"{directory}/")} for files in wheels]
    return name == "__init__.py" and bool(below[0] - below[1]) and bool(below[1] - below[0])
