"""Rewrites an installed wheel's requirements, so that pip leaves an overriding pin in place."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterator, Mapping
from dataclasses import replace

from stackbuild.oci.entries import Entry
from stackbuild.packages.prefix import Bytecode
from stackbuild.packages.requires_dist import amended_metadata
from stackbuild.packages.wheel import Wheel, record_hash


def amended_entries(
    wheel: Wheel, bytecode: Bytecode, versions: Mapping[str, str | None]
) -> Iterator[Entry]:
    """Yield the amended METADATA and RECORD, which replace those in the wheel's own layer."""
    name, metadata = wheel.metadata()
    content = amended_metadata(metadata, versions)
    # RECORD is the last entry. Content is streamed lazily, so skipping the others is cheap.
    *_, record = wheel.entries(bytecode)
    rows = list(csv.reader(io.StringIO(record.read().decode(), newline="")))
    text = io.StringIO()
    csv.writer(text).writerows(
        [name, record_hash(content), len(content)] if row[0] == name else row for row in rows
    )
    files = {"METADATA": content, "RECORD": text.getvalue().encode()}
    for filename, data in files.items():
        path = record.path.removesuffix("RECORD") + filename
        yield replace(record, path=path, size=len(data), content=(data,))
