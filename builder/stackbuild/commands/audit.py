"""`audit`: of a stack that was built, an archive, or an environment on this host."""

from __future__ import annotations

import functools
import hashlib
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from stackbuild.archive_errors import reading
from stackbuild.audit.layer_index import LayerSource
from stackbuild.audit.report import AuditReport
from stackbuild.audit.targets import audit_folder, audit_layers, layers_in_cache
from stackbuild.bundle.reader import opened_stack
from stackbuild.check.checked import check_stack
from stackbuild.facts.tables import load_facts
from stackbuild.findings import explaining_os_errors
from stackbuild.images.store import ARCHIVE_FIX, archived_image
from stackbuild.lookup.images import find_image, is_archive, is_stack
from stackbuild.oci.archive_reader import open_archive
from stackbuild.oci.entries import Entry
from stackbuild.oci.limits import BadArchive
from stackbuild.oci.vetting import layer_entries
from stackbuild.platforms import named_platform
from stackbuild.progress import Progress
from stackbuild.settings import Settings
from stackbuild.workspace import open_workspace


def audit_image(
    image: str | Path,
    *,
    platform: str | None = None,
    gpus: Sequence[str] = (),
    python: str | None = None,
    settings: Settings | None = None,
    progress: Progress | None = None,
) -> AuditReport:
    """`gpus` are the cards that it must run on, if not its stack's. An error raises nothing."""
    path = Path(image)
    with open_workspace(settings, progress) as workspace:
        if is_stack(image) or not is_archive(path):
            built = find_image(workspace, image, platform)
            stack = check_stack(opened_stack(workspace, image)) if is_stack(image) else None
            layers, facts = (
                layers_in_cache(workspace, built),
                stack.facts if stack else load_facts(),
            )
            return audit_layers(workspace, built.config, layers, facts, gpus, python)
        with reading(str(path), ARCHIVE_FIX), open_archive(path) as archive:
            found = archived_image(archive, path, named_platform(platform) if platform else None)
            layers = [
                LayerSource(
                    diff_id, archive.size_of(name), functools.partial(_entries, path, name, diff_id)
                )
                for name, diff_id in zip(found.layer_names, found.diff_ids, strict=True)
            ]
        return audit_layers(
            workspace, json.loads(found.config_json), layers, load_facts(), gpus, python
        )


@explaining_os_errors()
def audit_prefix(
    prefix: str | Path, *, env: Mapping[str, str] | None = None, gpus: Sequence[str] = ()
) -> AuditReport:
    """Of a venv or a conda environment, with this process's variables unless `env` is given."""
    return audit_folder(Path(prefix), os.environ if env is None else env, load_facts(), gpus)


def _entries(path: Path, name: str, diff_id: str) -> Iterator[Entry]:
    """Its facts are remembered by its diff id, so that is checked."""
    digest = hashlib.sha256()

    def hashed(chunks: Iterator[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            digest.update(chunk)
            yield chunk

    with reading(f"{name} in {path}", ARCHIVE_FIX), open_archive(path) as archive:
        chunks = hashed(archive.plain_chunks(name))
        yield from layer_entries(chunks, archive.packed_size(name))
        if digest.hexdigest() != diff_id:
            raise BadArchive(f"{name} is not the layer that the config names")
