"""Judges the files that a stack copies: before the build, and then in the finished image."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from stackbuild.check.secret_rules import secret_finding
from stackbuild.copies.model import Copy
from stackbuild.copies.placement import place_in
from stackbuild.findings import Finding, error, warning
from stackbuild.oci.entries import Kind
from stackbuild.oci.limits import BadArchive
from stackbuild.oci.tree import Tree
from stackbuild.project.archive import project_files
from stackbuild.secret_scan import suspect_in_file
from stackbuild.stack.file import StackFile

# A container gets these directories when it starts.
_MOUNTED = ("/dev", "/proc", "/sys", "/run/secrets")
_SELDOM_INSTALLED = re.compile(r"(tests?|docs?|examples?)/")
_MAX_LISTED_LINKS = 10


def content_findings(file: StackFile, copies: Sequence[Copy]) -> Iterator[Finding]:
    """Report secrets in the local files and the project, and scripts that Linux cannot run."""
    waivers = file.stack.waive
    for copy in copies:
        for item in copy.items:
            if item.kind is not Kind.FILE or not isinstance(item.source, Path):
                continue
            if suspect := suspect_in_file(item.source):
                fix = "remove the entry, and mount the file when a container starts"
                if item.relative:
                    pattern = re.sub(r"[][*?\\]", r"\\\g<0>", item.relative).replace("'", "''")
                    fix = f"add '/{pattern}' to `exclude` at {copy.where}"
                where = f"{item.source}:{suspect.line}"
                yield secret_finding(suspect, item.relative or copy.name, fix, where, waivers)
            if item.mode & 0o111:
                yield from _windows_script(item.source)
    project = file.stack.project
    for relative in project_files(file.directory, project) if project else []:
        assert project
        path = file.directory / project.path / relative
        if suspect := suspect_in_file(path):
            if _SELDOM_INSTALLED.match(relative):
                suspect = replace(suspect, is_certain=False)
            fix = "remove it, or list the file in the project's .dockerignore"
            yield secret_finding(suspect, relative, fix, f"{path}:{suspect.line}", waivers)


def _windows_script(path: Path) -> Iterator[Finding]:
    with path.open("rb") as stream:
        line = stream.readline(256)
    if line.startswith(b"#!") and line.endswith(b"\r\n"):
        message = "the script has Windows line endings, so Linux cannot find its interpreter"
        yield warning("crlf-script", message, "save it with LF line endings", f"{path}:1")


def needs_image_check(copies: Sequence[Copy]) -> bool:
    """Return whether `image_findings` could find anything, since its tree takes time to read."""
    has_links = any(item.leads_outside for copy in copies for item in copy.items)
    return has_links or sum(not copy.is_directory for copy in copies) > 1


def image_findings(
    copies: Sequence[Copy], image: Tree, volumes: Sequence[str]
) -> Iterator[Finding]:
    """Report copied links that are dead in the `image`, and files that another entry replaced."""
    mounted = tuple(f"{directory}/" for directory in (*_MOUNTED, *volumes))
    single_files: dict[str, Copy] = {}
    for copy in copies:
        dead = [
            f"{item.relative} -> {item.content}"
            for item in copy.items
            if item.leads_outside and _is_dead(image, copy.path_of(item), mounted)
        ]
        if dead:
            count = "a link leads" if len(dead) == 1 else f"{len(dead)} links lead"
            message = f"{count} out of the copied directory, to nothing in the image"
            fix = (
                "set `follow_links: true` in this entry to copy the targets, or `exclude` the "
                "links; list a directory that is mounted later under `volumes`"
            )
            yield error("dead-link", message, fix, copy.where, "\n".join(dead[:_MAX_LISTED_LINKS]))
        if not copy.is_directory:
            path = place_in(image, copy, copy.items[0])
            if earlier := single_files.get(path):
                message = f"{copy.name} replaces the file that {earlier.where} copies to /{path}"
                fix = "end `to` with / if it is a directory, or remove one of the entries"
                yield warning("file-replaced", message, fix, copy.where)
            single_files[path] = copy


def _is_dead(image: Tree, link: str, mounted: tuple[str, ...]) -> bool:
    try:
        target = image.resolve(link)
    except BadArchive:
        return True
    return bool(target) and target not in image.nodes and not f"/{target}/".startswith(mounted)
