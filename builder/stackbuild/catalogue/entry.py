"""One image in a catalogue: what it is called, how its tests stand, and how to get it."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from stackbuild.bundle.reader import opened_stack
from stackbuild.catalogue.contents import Contents, contents_of
from stackbuild.check.checked import check_stack
from stackbuild.commands.run import command_for_a_server
from stackbuild.facts.tables import load_facts
from stackbuild.lookup.images import find_remote, is_remote, is_stack
from stackbuild.oci.image import Image
from stackbuild.oci.reference import parse_reference
from stackbuild.publish.gate import Verdict, verdict_on
from stackbuild.publish.ledger import Publication, Status, publications_of
from stackbuild.publish.remote_evidence import remote_evidence
from stackbuild.smoke.evidence import Evidence, EvidenceList, evidence_of
from stackbuild.stack.discovery import find_stack, known_stacks
from stackbuild.workspace import Workspace

Origin = Literal["stack", "archive", "registry"]
Standing = Literal["passed", "failed", "untested"]


@dataclass(frozen=True)
class Usage:
    # None unless it is in a registry.
    pulled_as: str | None
    fetch: str
    run: str


@dataclass(frozen=True)
class CatalogueEntry:
    name: str
    description: str
    origin: Origin
    image: Image
    platform: str
    digest: str
    contents: Contents
    evidence: EvidenceList
    verdict: Verdict
    # On the image's own device.
    standing: Standing
    # The newest first, with candidates last.
    publications: tuple[Publication, ...]
    usage: Usage

    @property
    def status(self) -> Status | None:
        return self.publications[0].status if self.publications else None


def entry_for(workspace: Workspace, reference: str, image: Image) -> CatalogueEntry:
    origin: Origin = (
        "stack" if is_stack(reference) else "registry" if is_remote(reference) else "archive"
    )
    platform = f"linux/{image.architecture}"
    is_own = origin == "stack"
    facts = check_stack(opened_stack(workspace, reference)).facts if is_own else load_facts()
    contents = contents_of(workspace, image, facts, reference)
    # Of a path, only the last part may reach the page.
    own_name, digest, pulled_as = Path(reference).absolute().name, image.digest, None
    evidence = evidence_of(workspace, image)
    if origin == "registry":
        repository, held = find_remote(workspace, reference, platform)
        # The registry's own manifest may be spelled otherwise than stackbuild would spell it.
        digest, evidence = held.manifest.digest, remote_evidence(repository, held)
        remote = parse_reference(reference)
        own_name, pulled_as = str(remote), str(remote.pinned(digest))
    name = str(image.labels.get("org.opencontainers.image.title") or own_name)

    verdict = verdict_on(image, evidence.records)
    newest_first = reversed(publications_of(workspace, image))
    publications = tuple(sorted(newest_first, key=lambda one: one.status == "candidate"))

    if publications and not pulled_as:
        pulled_as = str(parse_reference(publications[0].reference).pinned(publications[0].digest))
    if pulled_as:
        fetch, run_as = shlex.join(["docker", "pull", pulled_as]), pulled_as
    elif is_own:
        words = ["stackbuild", "build", _stack_word(reference), "--platform", platform, "--load"]
        fetch, run_as = shlex.join(words), name
    else:
        file = shlex.quote(f"./{own_name}")
        is_layout = Path(reference).is_dir()
        fetch = f"tar -C {file} -c . | docker load" if is_layout else f"docker load --input {file}"
        run_as = "IMAGE"
    run = command_for_a_server(
        reference,
        reference=run_as,
        device=contents.device or "cpu",
        platform=platform,
        settings=workspace.settings,
    )
    return CatalogueEntry(
        name,
        str(image.labels.get("org.opencontainers.image.description") or ""),
        origin,
        image,
        platform,
        digest,
        contents,
        evidence,
        verdict,
        _standing(verdict, evidence.records, contents.device or "cpu"),
        publications,
        Usage(pulled_as, fetch, run),
    )


def _stack_word(reference: str) -> str:
    """What names the stack to someone who has it too."""
    path = find_stack(reference)
    names = (name for name, known in known_stacks().items() if known.samefile(path))
    return next(names, f"./{path.name}")


def _standing(verdict: Verdict, records: Sequence[Evidence], device: str) -> Standing:
    own = [record for record in records if record.device == device]
    if own and verdict.is_open:
        return "passed"
    return "failed" if any(not record.passed for record in own) else "untested"
