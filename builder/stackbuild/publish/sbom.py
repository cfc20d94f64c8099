"""Writes an image's SBOM in CycloneDX 1.6. It lists the packages, with their licences."""

from __future__ import annotations

import json
import re
import uuid
from collections.abc import Iterator, Sequence
from typing import Any

from stackbuild.fileio import canonical_json
from stackbuild.images.metadata import Records
from stackbuild.oci.image import Image
from stackbuild.oci.reference import parse_reference
from stackbuild.publish.installed import InstalledDeb, InstalledPackage
from stackbuild.publish.inventory import inventory_of
from stackbuild.publish.licences import Licence
from stackbuild.publish.materials import Material, base_purl_of, data_of, models_of
from stackbuild.publish.purls import installed_purl, preinstalled_cann_purl, python_purl

SBOM_MEDIA_TYPE = "application/vnd.cyclonedx+json"
# The SBOM's `version`, which tells it from an earlier SBOM of the same image. Revision 1, which
# releases before 0.4 wrote, has no licences.
REVISION = 2

_SPDX_ID = re.compile(r"(?!LicenseRef-)[\w.-]+")
_MODEL = "machine-learning-model"
_HUAWEI = {"name": "Huawei"}


def sbom_of(image: Image, records: Records, installed: Sequence[InstalledPackage] = ()) -> bytes:
    """Return the SBOM as canonical JSON. `installed` are the packages found in the image.

    The same image id always gives the same bytes, whatever the image's format or name.
    """
    components = [*_base_components(records), *_contents(records, installed)]
    tool = {"type": "application", "name": "stackbuild", "version": records.build.stackbuild}
    metadata: dict[str, Any] = {
        "tools": {"components": [tool]},
        "component": {
            "type": "container",
            "bom-ref": image.id,
            "name": records.name,
            "version": image.id,
            "properties": _properties(platform=records.build.platform),
        },
    }
    if created := image.config.get("created"):
        metadata["timestamp"] = created
    document = {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "serialNumber": uuid.uuid5(uuid.NAMESPACE_URL, f"urn:stackbuild:sbom:{image.id}").urn,
        "version": REVISION,
        "metadata": metadata,
        "components": components,
        "dependencies": [{"ref": image.id, "dependsOn": [one["bom-ref"] for one in components]}],
    }
    if records.own_lock.base or records.stack.keys() & {"files", "run"}:
        # A base image, `files` and `run` can add software that is not a package.
        aggregate = "incomplete" if records.own_lock.base else "unknown"
        document["compositions"] = [{"aggregate": aggregate, "assemblies": [image.id]}]
    return canonical_json(document)


def is_sbom_of(image: Image, content: bytes) -> bool:
    """Return whether `content` is an SBOM of the present revision for this image."""
    try:
        document = json.loads(content.decode())
        subject = document["metadata"]["component"]["bom-ref"]
        return bool(subject == image.id and document["version"] == REVISION)
    except (ValueError, LookupError, TypeError, RecursionError):
        return False


def names_without_licence(sbom: bytes) -> list[str]:
    """Return the names of the SBOM's packages and models that have no licence."""
    return [
        component["name"]
        for component in json.loads(sbom)["components"]
        if component["type"] in ("library", _MODEL) and "licenses" not in component
    ]


def _base_components(records: Records) -> Iterator[dict[str, Any]]:
    system, base = records.system, records.own_lock.base
    name, _, release = system.partition(":")
    yield {"type": "operating-system", "bom-ref": system, "name": name, "version": release}
    if base and (purl := base_purl_of(records)):
        image = _component("container", parse_reference(base.image).name, base.digest, purl)
        yield {**image, "hashes": _hashes(base.digest.removeprefix("sha256:"))}
    if base and base.cann:
        version = None if base.cann == "unknown" else base.cann
        cann = _component("library", "ascend-cann", version, preinstalled_cann_purl(version))
        yield {**cann, "supplier": _HUAWEI, "properties": _properties(source="base")}


def _contents(records: Records, installed: Sequence[InstalledPackage]) -> Iterator[dict[str, Any]]:
    inventory = inventory_of(records, installed)
    for material, package in inventory.locked:
        yield _with_metadata(_locked(material, package, records), package)
    if inventory.project:
        yield _unlocked(inventory.project, records, source="project")
    elif project := records.own_lock.project:
        component = _component("library", project.name, None, f"pkg:generic/{project.name}")
        yield {**component, "properties": _properties(source="project")}
    for material in data_of(records):
        data = _component("data", material.file.name, None, material.purl)
        yield {**data, "hashes": _hashes(material.file.sha256)}
    for purl, (model, files) in models_of(records).items():
        component = _component(_MODEL, model.repo, model.commit, purl)
        component["components"] = [
            {"type": "file", "name": one.file.file, "hashes": _hashes(one.file.sha256)}
            for one in files
        ]
        yield _with_metadata(component, inventory.model_cards.get((model.repo, model.commit)))
    for package in inventory.unlocked:
        yield _unlocked(package, records, source="image", path=package.path)


def _unlocked(package: InstalledPackage, records: Records, **properties: str) -> dict[str, Any]:
    purl = installed_purl(package, records.system)
    kind = _MODEL if package.kind == "huggingface" else "library"
    component = _component(kind, package.name, package.version, purl)
    return _with_metadata({**component, "properties": _properties(**properties)}, package)


def _locked(
    material: Material, package: InstalledPackage | None, records: Records
) -> dict[str, Any]:
    file, lock = material.file, records.own_lock
    version, purl = file.version, material.purl
    if isinstance(package, InstalledDeb):
        purl = installed_purl(package, records.system)
    elif package and file.is_version_estimated:
        version = package.version
        purl = python_purl(file.model_copy(update={"version": version}))
    component = _component("library", file.name, version, purl)
    if file in (lock.cann or ()):
        component |= {"name": f"ascend-cann-{file.name}", "supplier": _HUAWEI}
    component["properties"] = _properties(source=file.source)
    if file.index:
        component["properties"] += _properties(index=file.index)
    if file.commit:
        component["externalReferences"] = [{"type": "vcs", "url": file.file}]
        component["properties"] += _properties(commit=file.commit)
    if file in lock.archives:
        # The installed wheel is built from this archive, so the lock does not have its hash.
        archive = {"type": "file", "name": file.filename, "hashes": _hashes(file.sha256)}
        return {**component, "pedigree": {"ancestors": [archive]}}
    return {**component, "hashes": _hashes(file.sha256)}


def _with_metadata(component: dict[str, Any], package: InstalledPackage | None) -> dict[str, Any]:
    if isinstance(package, InstalledDeb):
        component["properties"] += _trivy_properties(package)
    if package and package.licences:
        component["licenses"] = _licence_choice(package.licences, all_apply=package.kind == "deb")
    return component


def _trivy_properties(package: InstalledDeb) -> list[dict[str, str]]:
    """Name the source package for Trivy, which does not read `upstream` in a package URL."""
    values = {"SrcName": package.source_name, "SrcVersion": package.source_version}
    return [{"name": f"aquasecurity:trivy:{key}", "value": text} for key, text in values.items()]


def _licence_choice(licences: Sequence[Licence], *, all_apply: bool) -> list[dict[str, Any]]:
    """Return a list of licences, or one expression. CycloneDX does not allow a mixture.

    Several licences are joined by AND only with `all_apply`, since a list may also offer a choice.
    """
    distinct = list({one.spdx or one.name: one for one in licences}.values())
    entries = [_licence_entry(one) for one in distinct]
    expressions = [one.spdx for one in distinct if one.spdx]
    is_expressible = len(expressions) == len(distinct) and (all_apply or len(distinct) == 1)
    if not is_expressible or all("id" in entry for entry in entries):
        return [{"license": entry} for entry in entries]
    if len(expressions) > 1:
        expressions = [f"({text})" if " OR " in text else text for text in expressions]
    return [{"expression": " AND ".join(expressions)}]


def _licence_entry(licence: Licence) -> dict[str, Any]:
    if licence.spdx and _SPDX_ID.fullmatch(licence.spdx):
        return {"id": licence.spdx}
    return {"name": licence.name, **({"text": {"content": licence.text}} if licence.text else {})}


def _component(kind: str, name: str, version: str | None, purl: str) -> dict[str, Any]:
    fields = {"type": kind, "bom-ref": purl, "name": name, "version": version, "purl": purl}
    return {key: value for key, value in fields.items() if value}


def _hashes(sha256: str) -> list[dict[str, str]]:
    return [{"alg": "SHA-256", "content": sha256}]


def _properties(**values: str) -> list[dict[str, str]]:
    return [{"name": f"stackbuild:{name}", "value": value} for name, value in values.items()]
