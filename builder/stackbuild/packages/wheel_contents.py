"""Reads what a wheel contains from its zip index and a few small members."""

from __future__ import annotations

import email
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from packaging.requirements import InvalidRequirement, Requirement

from stackbuild.oci.limits import BadArchive, check_whole
from stackbuild.packages.zips import open_zip

_MAX_TEXT_BYTES = 4 << 20
_VERSION_MODULE = re.compile(r"[^/]+/version(\.py|/__init__\.py)")


@dataclass(frozen=True)
class WheelContents:
    """A summary of a wheel: its metadata, its list of files and its version modules."""

    # METADATA, without the description.
    metadata: str
    # For each path, the file's CRC and size.
    files: dict[str, str]
    # The text of the modules in which packages record what they were built with.
    version_modules: str

    def requirements(
        self, environment: Mapping[str, str], extra: str = ""
    ) -> Iterator[Requirement]:
        """Yield the requirements that apply in `environment` with only `extra` selected."""
        return requirements_in(self.metadata, environment, extra)


def requirements_in(
    metadata: str, environment: Mapping[str, str], extra: str = ""
) -> Iterator[Requirement]:
    """Yield the requirements in `metadata` that apply in `environment` with only `extra`.

    Requirements that cannot be parsed are skipped.
    """
    for text in email.message_from_string(metadata).get_all("Requires-Dist", []):
        with suppress(InvalidRequirement):
            requirement = Requirement(text)
            if not requirement.marker or requirement.marker.evaluate(
                {**environment, "extra": extra}
            ):
                yield requirement


def read_contents(source: Path | IO[bytes]) -> WheelContents:
    """Summarise a wheel without unpacking it. Raises `BadArchive`."""
    with open_zip(source) as archive:

        def text(name: str) -> str:
            if archive.getinfo(name).flag_bits & 1:
                raise BadArchive("it is encrypted")
            with archive.open(name) as stream:
                return stream.read(_MAX_TEXT_BYTES).decode(errors="replace").replace("\r\n", "\n")

        members = [member for member in archive.infolist() if not member.is_dir()]
        files = {member.filename: f"{member.CRC:x} {member.file_size}" for member in members}
        found = [name for name in files if re.fullmatch(r"[^/]+\.dist-info/METADATA", name)]
        if not found:
            raise BadArchive("it has no METADATA")
        sizes = (one.file_size for one in members if _VERSION_MODULE.fullmatch(one.filename))
        check_whole("the text of its version modules", sum(sizes))
        modules = "\n".join(map(text, filter(_VERSION_MODULE.fullmatch, files)))
        return WheelContents(text(found[0]).partition("\n\n")[0] + "\n", files, modules)
