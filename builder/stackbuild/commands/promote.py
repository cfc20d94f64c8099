"""The `promote` command: tags images that are already in a registry, once their tests pass."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from stackbuild.arguments import as_paths, as_tuple, optional_path
from stackbuild.fetch.pulling import pull_image
from stackbuild.fileio import human_size
from stackbuild.findings import BadInput, Finding, error, note
from stackbuild.images.lineage import is_derived
from stackbuild.images.metadata import Labels
from stackbuild.images.store import records_of
from stackbuild.lookup.image_ref import named_reference
from stackbuild.oci.reference import BadReference, Reference, checked_tag, names_a_registry
from stackbuild.platforms import means_all, named_platform
from stackbuild.progress import Progress
from stackbuild.publish.auditing import current_audit
from stackbuild.publish.destination import Destination
from stackbuild.publish.gate import verdict_of_tests
from stackbuild.publish.publisher import (
    PlatformImage,
    Published,
    Publisher,
    pass_gate,
    top_manifest,
)
from stackbuild.publish.remote_evidence import remote_evidence, take_evidence
from stackbuild.publish.signing import Cosign, Signing
from stackbuild.publish.uploading import CANDIDATE
from stackbuild.registry.remote_image import RemoteImage, remote_image, remote_images
from stackbuild.registry.repository import Manifest, Repository
from stackbuild.registry.session import Access
from stackbuild.settings import Settings
from stackbuild.workspace import open_workspace

_UNTESTED_FIX = (
    "run `stackbuild-smoke --output smoke.json` in the image on that device, and pass the file or "
    "the job's log as --evidence; or use --platform to promote only a tested platform, "
    "or --untested to publish without a test"
)


def promote_image(
    *sources: str,
    tags: str | Sequence[str] = (),
    platform: str | None = None,
    evidence: str | Path | Sequence[str | Path] = (),
    untested: bool = False,
    swr: bool = False,
    records: str | Path | None = None,
    signing: Signing | None = None,
    access: Access | None = None,
    settings: Settings | None = None,
    progress: Progress | None = None,
) -> Published:
    """Tag images that are already in a registry, if they have passed their tests.

    Each source is an image reference, usually a candidate from `push_image`. Several sources must
    be in one repository, one for each platform, and become one manifest list. No layer is uploaded
    again. If no record of an image's audit is attached, in the cache or among `evidence`, its
    layers are pulled and audited.

    - `tags` are the tags to set. The default is the tag that the candidate was pushed for.
    - `platform` promotes only that platform's image.
    - The other options are as for `push_image`.

    Unless `untested` is set, raises `Fault` if an image's audit has an error, or if it has no
    passing test on its own device.
    Raises `BadInput` if the sources do not fit together, or if they are not candidates for one tag
    and `tags` is empty.
    """
    references = _references(sources)
    tags, destination = _tags(references, as_tuple(tags)), Destination.of(references[0], swr=swr)
    with open_workspace(settings, progress) as workspace:
        cosign = Cosign(signing) if signing else None
        repository = Repository(workspace, references[0], access, to_push=True)
        tops = [repository.manifest(reference.version) for reference in references]
        remotes = _images(repository, tops, platform)
        findings = take_evidence(
            workspace, [remote.image for remote in remotes], as_paths(evidence)
        )
        parts = [_part(repository, remote) for remote in remotes]
        findings += [_pull_note(part) for part in parts if _lacks_only_an_audit(part)]
        parts = [_audited(repository, one) if _lacks_only_an_audit(one) else one for one in parts]
        name = repository.reference.name
        status, findings = pass_gate(
            parts, name, _UNTESTED_FIX, untested=untested, earlier=findings
        )
        # Rebuild the index from the images that the gate checked, so that it lists no others.
        # If stackbuild pushed the index, its digest stays the same.
        top = top_manifest(parts)
        publisher = Publisher(repository, destination, parts, status, optional_path(records))
        return publisher.finish(top, tags, cosign, (), findings)


def _references(sources: Sequence[str]) -> list[Reference]:
    if not sources or not all(names_a_registry(text.removeprefix("docker://")) for text in sources):
        message = "promote takes images in a registry, not stacks"
        raise BadInput(error("usage", message, "give the name that `push --candidate` printed"))
    references = list(map(named_reference, sources))
    if len({reference.name for reference in references}) > 1:
        message = "the images are in different repositories"
        raise BadInput(error("usage", message, "push them to the same one"))
    return references


def _tags(references: Sequence[Reference], given: Sequence[str]) -> list[str]:
    matches = [re.fullmatch(rf"(.+){CANDIDATE}[0-9a-f]{{12}}", one.tag or "") for one in references]
    own = {match[1] if match else None for match in matches}
    if not given and (None in own or len(own) > 1):
        message = "the tag to set can be derived only from a candidate's name"
        fix = "give the name that `push --candidate` printed, or pass --tag"
        raise BadInput(error("usage", message, fix))
    try:
        return [checked_tag(tag) for tag in dict.fromkeys(given or filter(None, own))]
    except BadReference as cause:
        fix = "give only the tag; `stackbuild push` copies to another repository"
        fix = fix if "/" in "".join(given) else cause.fix
        raise BadInput(error("bad-reference", str(cause), fix, "--tag")) from cause


def _images(
    repository: Repository, tops: list[Manifest], platform: str | None
) -> list[RemoteImage]:
    if platform and not means_all(platform):
        found = [remote_image(repository, top, named_platform(platform)) for top in tops]
    else:
        found = [remote for top in tops for remote in remote_images(repository, top)]
    remotes = list({remote.manifest.digest: remote for remote in found}.values())
    if not remotes:
        message = f"{repository.reference} has no image for a supported platform"
    elif len({remote.image.architecture for remote in remotes}) < len(remotes):
        message = "two of the images are for the same platform"
    elif len({remote.image.format for remote in remotes}) > 1:
        message = "some of the images are in OCI format, and some in Docker's"
    else:
        return remotes
    raise BadInput(error("usage", message, "name one image for each platform, all in one format"))


def _part(repository: Repository, remote: RemoteImage) -> PlatformImage:
    records, image = None, remote.image
    # Records made from the lock refer to the manifest's digest, so it must be the one we wrote.
    is_as_built = Labels.of(image).build_id and not is_derived(image)
    if is_as_built and image.digest == remote.manifest.digest:
        last = pull_image(repository, remote, only_last=True)
        records = records_of(repository.workspace, last, repository.reference.name)
    evidence = remote_evidence(repository, remote)
    return PlatformImage(image, remote.manifest, records, evidence.records, evidence.audit)


def _lacks_only_an_audit(part: PlatformImage) -> bool:
    return not part.audit and verdict_of_tests(part.image, part.evidence).is_open


def _audited(repository: Repository, part: PlatformImage) -> PlatformImage:
    pulled = pull_image(repository, RemoteImage(part.manifest, part.image))
    return replace(part, audit=current_audit(repository.workspace, pulled, None, None))


def _pull_note(part: PlatformImage) -> Finding:
    message = f"the image for {part.platform} has no record of its audit, so its layers "
    message += f"({human_size(part.image.size)}) were pulled and audited"
    fix = "to avoid that, use `push --records DIR`, and pass DIR to `promote` as --evidence"
    return note("not-attached", message, fix)
