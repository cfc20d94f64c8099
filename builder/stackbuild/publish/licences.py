"""Reads the licences that packages state in their metadata.

A licence gets an SPDX expression only if the statement has one meaning. "BSD" and "GPL" do not.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from email.message import Message

import yaml
from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression

from stackbuild.resolve.debian.packages import parse_fields

# A longer `License` field holds the licence's text, and not its name.
_MAX_NAME_LENGTH = 200
_PLACEHOLDERS = ("", "unknown", "none", "n/a")
# The classifiers that name exactly one licence and version, by their last part.
_SPDX_OF_CLASSIFIER = {
    "Boost Software License 1.0 (BSL-1.0)": "BSL-1.0",
    "CC0 1.0 Universal (CC0 1.0) Public Domain Dedication": "CC0-1.0",
    "Eclipse Public License 2.0 (EPL-2.0)": "EPL-2.0",
    "GNU Affero General Public License v3 or later (AGPLv3+)": "AGPL-3.0-or-later",
    "GNU General Public License v2 or later (GPLv2+)": "GPL-2.0-or-later",
    "GNU General Public License v3 or later (GPLv3+)": "GPL-3.0-or-later",
    "GNU Lesser General Public License v3 or later (LGPLv3+)": "LGPL-3.0-or-later",
    "ISC License (ISCL)": "ISC",
    "MIT License": "MIT",
    "MIT No Attribution License (MIT-0)": "MIT-0",
    "Mozilla Public License 2.0 (MPL 2.0)": "MPL-2.0",
    "The Unlicense (Unlicense)": "Unlicense",
    "Zero-Clause BSD (0BSD)": "0BSD",
}
# Debian's copyright format defines these short names. Any other name, even "MIT", is a label that
# means only what the file itself says.
_SPDX_OF_DEBIAN_NAME = {
    "expat": "MIT",
    "apache-2": "Apache-2.0",
    **{
        name.lower(): name
        for name in (
            *("Apache-2.0", "Artistic-2.0", "BSD-2-Clause", "BSD-3-Clause", "BSD-4-Clause"),
            *("CC0-1.0", "ISC", "MPL-1.1", "MPL-2.0", "Zlib"),
        )
    },
}
_DEBIAN_GNU_NAME = re.compile(r"(l?gpl)-([123])(\.\d)?(\+?)")
_FRONT_MATTER = re.compile(r"\s*---[ \t\r]*\n(.*?)^---", re.DOTALL | re.MULTILINE)
_COMMON_LICENCE = re.compile(r"/usr/share/common-licenses/([A-Za-z][\w.-]*\w)")


@dataclass(frozen=True)
class Licence:
    """One statement of a package about its licence."""

    # The package's own words.
    name: str
    # The SPDX expression that the words stand for, if that is certain.
    spdx: str | None = None
    # The whole text, if the package gives that instead of a name.
    text: str | None = None


def stated_licences(statement: object) -> tuple[Licence, ...]:
    """Read a field that should hold an SPDX expression, but may hold anything."""
    if not isinstance(statement, str) or statement.strip().lower() in _PLACEHOLDERS:
        return ()
    name = " ".join(statement.split())
    return (Licence(name, _spdx_expression(name)),)


def python_licences(metadata: Message) -> tuple[Licence, ...]:
    """Read a Python package's `License-Expression`, or else its `License` and its classifiers."""
    if expression := stated_licences(metadata.get("License-Expression")):
        return expression
    field = str(metadata.get("License", "")).strip()
    classified = tuple(dict.fromkeys(_classified_licences(metadata)))
    if len(field) > _MAX_NAME_LENGTH and not _spdx_expression(field):
        title = field.splitlines()[0][:_MAX_NAME_LENGTH]
        return classified or (Licence(title, text=field),)
    named = stated_licences(field)
    if named and named[0].spdx:
        return named
    return (*(one for one in named if one.name not in {c.name for c in classified}), *classified)


def debian_licences(copyright_file: str) -> tuple[Licence, ...]:
    """Read the licences of a Debian copyright file. Each applies to some files of the source.

    For a file that is not machine-readable, these are the common licences that it refers to. A
    reference does not say whether later versions are allowed, so it gets no SPDX expression.
    """
    names = sorted(set(_machine_readable_names(copyright_file)))
    if licences := tuple(Licence(name, _spdx_of_debian(name)) for name in names):
        return licences
    return tuple(map(Licence, sorted(set(_COMMON_LICENCE.findall(copyright_file)))))


def model_licences(model_card: str) -> tuple[Licence, ...]:
    """Read the front matter of a model's README.md on Hugging Face."""
    front_matter = _FRONT_MATTER.match(model_card)
    try:
        fields = yaml.load(front_matter[1], yaml.BaseLoader) if front_matter else None
    except (yaml.YAMLError, RecursionError):
        return ()
    if not isinstance(fields, dict):
        return ()
    stated = fields.get("license")
    if stated == "other":
        stated = fields.get("license_name") or stated
    names = stated if isinstance(stated, list) else [stated]
    return tuple(licence for name in names for licence in stated_licences(name))


def _spdx_expression(text: str) -> str | None:
    try:
        return str(canonicalize_license_expression(text))
    except InvalidLicenseExpression:
        return None


def _classified_licences(metadata: Message) -> Iterator[Licence]:
    for classifier in metadata.get_all("Classifier", []):
        topic, *path = (part.strip() for part in str(classifier).split("::"))
        if topic == "License" and path and path[-1] not in ("", "OSI Approved"):
            yield Licence(path[-1], _SPDX_OF_CLASSIFIER.get(path[-1]))


def _machine_readable_names(copyright_file: str) -> Iterator[str]:
    # An empty first line would otherwise make the first line of the licence's text its name.
    text = re.sub(r"(?im)^License:[ \t]*$", "Text:", copyright_file.replace("\r", ""))
    parsed = filter(None, map(parse_fields, re.split(r"\n[ \t]*\n", text)))
    stanzas = [{key.lower(): value for key, value in fields.items()} for fields in parsed]
    if not stanzas or "format" not in stanzas[0]:
        return
    # A stanza without `Files` only gives the text of a licence that another stanza names.
    for fields in (stanzas[0], *(one for one in stanzas[1:] if "files" in one)):
        first_line = fields.get("license", "").partition("\n")[0]
        # In "A or B, and C", the comma makes "and" the outer operator.
        parts = [first_line] if ", or " in first_line else first_line.split(", and ")
        yield from filter(None, (" ".join(part.split()) for part in parts))


def _spdx_of_debian(name: str) -> str | None:
    words = []
    for word in name.lower().split():
        if gnu := _DEBIAN_GNU_NAME.fullmatch(word):
            family, major, minor, plus = gnu.groups()
            words.append(f"{family}-{major}{minor or '.0'}-{'or-later' if plus else 'only'}")
        elif word in ("and", "or"):
            words.append(word)
        elif word in _SPDX_OF_DEBIAN_NAME:
            words.append(_SPDX_OF_DEBIAN_NAME[word])
        else:
            return None
    return _spdx_expression(" ".join(words))
