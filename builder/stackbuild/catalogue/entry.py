"""Describes one image in a catalogue: its name, its test status, and how to get it."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from stackbuild.accelerators.registry import accelerator_named
from stackbuild.catalogue.contents import Contents, contents_of
from stackbuild.facts.tables import load_facts
from stackbuild.host.devices import DeviceRequest
from stackbuild.images.lineage import is_derived
from stackbuild.images.metadata import Labels
from stackbuild.lookup.image_ref import ImageRef, RegistryRef
from stackbuild.lookup.images import checked_stack_of, find_remote
from stackbuild.oci.image import Image
from stackbuild.oci.reference import parse_reference
from stackbuild.publish.auditing import current_audit
from stackbuild.publish.gate import GateVerdict, Proof, proof_of, verdict_on
from stackbuild.publish.ledger import Publication, Status, publications_of
from stackbuild.publish.remote_evidence import remote_evidence
from stackbuild.runtime.launch import server_command
from stackbuild.smoke.evidence import Evidence, EvidenceList, evidence_of
from stackbuild.stack.matrix import known_variants, stack_path
from stackbuild.workspace import Workspace

Origin = Literal["stack", "archive", "registry"]
Standing = Literal["passed", "failed", "untested"]


@dataclass(frozen=True)
class Usage:
    """The shell commands that get an image and run it."""

    # The reference to pull, pinned by digest. None if the image is not known to be in a registry.
    pulled_as: str | None
    # The command that pulls, builds or loads the image.
    fetch: str
    # The `docker run` command that starts it with its devices.
    run: str


@dataclass(frozen=True)
class CatalogueEntry:
    """One platform's image in a catalogue."""

    name: str
    description: str
    # Whether the image was named by a stack, an archive or a registry reference.
    origin: Origin
    image: Image
    platform: str
    # The digest of this platform's own manifest.
    digest: str
    contents: Contents
    evidence: EvidenceList
    # Whether its audit and test results allow it to be published.
    verdict: GateVerdict
    # Its test status on the kind of device that it is built for. A failed audit is a failure too.
    standing: Standing
    # Where it was published from this cache: newest first, but candidates last.
    publications: tuple[Publication, ...]
    usage: Usage
    # What its audit and its tests prove.
    proved: Proof
    # Whether it was changed after stackbuild built it. `contents` then describes the original.
    is_derived: bool

    @property
    def status(self) -> Status | None:
        """The status of the first of `publications`, or None if there is none."""
        return self.publications[0].status if self.publications else None


def entry_for(workspace: Workspace, ref: ImageRef, image: Image) -> CatalogueEntry:
    """Collect what the catalogue shows about `image`, which `ref` named."""
    platform, labels = f"linux/{image.architecture}", Labels.of(image)
    checked = checked_stack_of(workspace, ref)
    origin: Origin = "stack" if checked else "archive"
    contents = contents_of(workspace, image, checked.facts if checked else load_facts(), str(ref))
    # Show only the last component of a path, so that the page reveals no local directories.
    own_name, digest, pulled_as = ref.path.absolute().name, image.digest, None
    evidence = evidence_of(workspace, image)
    if isinstance(ref, RegistryRef):
        origin = "registry"
        repository, remote_image = find_remote(workspace, ref, platform)
        # Use the registry's digest, since its manifest may be serialized differently from ours.
        digest, evidence = remote_image.manifest.digest, remote_evidence(repository, remote_image)
        remote = ref.reference
        own_name, pulled_as = str(remote), str(remote.pinned(digest))
    name = labels.title or own_name

    audit = current_audit(workspace, image, evidence.audit, checked.facts if checked else None)
    verdict = verdict_on(image, evidence.records, audit)
    newest_first = reversed(publications_of(workspace, image))
    publications = tuple(sorted(newest_first, key=lambda one: one.status == "candidate"))

    if publications and not pulled_as:
        pulled_as = str(parse_reference(publications[0].reference).pinned(publications[0].digest))
    if pulled_as:
        fetch, run_as = shlex.join(["docker", "pull", pulled_as]), pulled_as
    elif checked:
        words = ["stackbuild", "build", _stack_argument(ref.text), "--platform", platform, "--load"]
        fetch, run_as = shlex.join(words), name
    else:
        file = shlex.quote(f"./{own_name}")
        is_layout = ref.path.is_dir()
        fetch = f"tar -C {file} -c . | docker load" if is_layout else f"docker load --input {file}"
        run_as = "IMAGE"
    device = contents.device or "cpu"
    run = server_command(run_as, accelerator_named(device), DeviceRequest())
    return CatalogueEntry(
        name=name,
        description=labels.description or "",
        origin=origin,
        image=image,
        platform=platform,
        digest=digest,
        contents=contents,
        evidence=evidence,
        verdict=verdict,
        standing="failed" if audit.errors else _standing(verdict, evidence.records, device),
        publications=publications,
        usage=Usage(pulled_as, fetch, run),
        proved=proof_of(image, evidence.records, audit),
        is_derived=is_derived(image),
    )


def _stack_argument(reference: str) -> str:
    """Return the argument that names this stack for another user who also has it."""
    path = stack_path(reference)
    names = (name for name, known in known_variants().items() if known.resolve() == path.resolve())
    return next(names, f"./{path.name}")


def _standing(verdict: GateVerdict, records: Sequence[Evidence], device: str) -> Standing:
    own = [record for record in records if record.device == device]
    if own and verdict.is_open:
        return "passed"
    return "failed" if any(not record.passed for record in own) else "untested"
