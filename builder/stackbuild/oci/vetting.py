"""Refuses a tar that is a decompression bomb, writes through its links, or links outside."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from stackbuild.fileio import stream_of
from stackbuild.oci.entries import Entry, Kind, read_tar
from stackbuild.oci.limits import ALLOWANCE_ENTRIES, BadArchive

_MAX_LINKS = 40


def layer_entries(chunks: Iterator[bytes], packed: int) -> Iterator[Entry]:
    """Yield the checked entries of a layer's tar, and read `chunks` to the end.

    A layer's links may point anywhere, since they are only followed with the image's root as /.
    """
    yield from _vetted(read_tar(stream_of(chunks), packed), {})
    for _ in chunks:
        pass


def package_entries(entries: Iterable[Entry], home: str = "") -> Iterator[Entry]:
    """Yield the checked entries of a package.

    `home` is the directory of the image that the package is unpacked into. Its links must stay
    inside that directory.
    """
    links: dict[str, str] = {}
    yield from _vetted(entries, links, may_replace=False)
    # Check links last, since one may lead through another that comes later in the archive.
    for path, target in links.items():
        if _leads_out(path, links, home):
            place = f"/{home}" if home else "the root"
            raise BadArchive(f"the link {path} points to {target}, which is outside {place}")


def _vetted(
    entries: Iterable[Entry], links: dict[str, str], *, may_replace: bool = True
) -> Iterator[Entry]:
    # The directories known to contain an entry. None of them is a link.
    directories = {""}

    def check_parents(path: str) -> None:
        parent = path
        while (parent := parent.rpartition("/")[0]) not in directories:
            if parent in links:
                raise BadArchive(f"{path} would be reached through the link {parent}")
            directories.add(parent)

    for count, entry in enumerate(entries):
        check_parents(entry.path)
        if len(directories) > ALLOWANCE_ENTRIES + 2 * count:
            raise BadArchive("it is a decompression bomb: it has far more directories than files")
        if entry.kind is Kind.HARDLINK:
            check_parents(entry.link)
            if entry.link in links and not may_replace:
                raise BadArchive(f"{entry.path} is a hard link to the link {entry.link}")
        is_link = entry.kind is Kind.SYMLINK
        if is_link and entry.path in directories:
            raise BadArchive(
                f"the link {entry.path} would replace a directory that has files in it"
            )
        if links.pop(entry.path, entry.link) != entry.link and not may_replace:
            raise BadArchive(f"{entry.path} would be written through the link of that name")
        if is_link:
            links[entry.path] = entry.link
        yield entry


def _leads_out(path: str, links: Mapping[str, str], home: str) -> bool:
    top = f"/{home}/" if home else "/"
    done: list[str] = []
    pending, followed = path.split("/")[::-1], 0
    # A loop of links never resolves, so it cannot lead outside.
    while pending and followed <= _MAX_LINKS:
        part = pending.pop()
        if part == "..":
            if not done:
                return True
            done.pop()
        elif part not in ("", "."):
            target = links.get("/".join((*done, part)))
            if target is None:
                done.append(part)
                continue
            followed += 1
            if target.startswith("/"):
                if not f"{target}/".startswith(top):
                    return True
                done, target = [], target[len(top) :]
            pending += target.split("/")[::-1]
    return False
