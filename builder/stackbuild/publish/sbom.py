"""Writes an image's SBOM in CycloneDX 1.6. It lists the packages that the lock installed."""

from __future__ import annotations

import uuid
from collections.abc import Iterator
from typing import Any

from stackbuild.fileio import canonical_json
from stackbuild.images.metadata import Records
from stackbuild.oci.image import Image
from stackbuild.oci.reference import parse_reference
from stackbuild.publish.materials import Material, base_purl_of, materials_of
from stackbuild.publish.purls import preinstalled_cann_purl

SBOM_MEDIA_TYPE = "application/vnd.cyclonedx+json"

_HUAWEI = {"name": "Huawei"}


def sbom_of(image: Image, records: Records) -> bytes:
    """Return the SBOM as canonical JSON.

    The same image id always gives the same bytes, whatever the image's format or name.
    """
    installed = [material for material in materials_of(records) if material.is_installed]
    components = [*_base_components(records), *(_package(one, records) for one in installed)]
    if project := records.own_lock.project:
        component = _component("application", project.name, None, f"pkg:generic/{project.name}")
        components.append({**component, "properties": _properties(source="project")})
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
        "version": 1,
        "metadata": metadata,
        "components": components,
        "dependencies": [{"ref": image.id, "dependsOn": [one["bom-ref"] for one in components]}],
    }
    if records.own_lock.base or records.stack.keys() & {"files", "run"}:
        # The lock does not list a base image's contents, or what `files` and `run` add.
        aggregate = "incomplete" if records.own_lock.base else "unknown"
        document["compositions"] = [{"aggregate": aggregate, "assemblies": [image.id]}]
    return canonical_json(document)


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


def _package(material: Material, records: Records) -> dict[str, Any]:
    file, lock = material.file, records.own_lock
    component = _component("library", file.name, file.version, material.purl)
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


def _component(kind: str, name: str, version: str | None, purl: str) -> dict[str, Any]:
    fields = {"type": kind, "bom-ref": purl, "name": name, "version": version, "purl": purl}
    return {key: value for key, value in fields.items() if value}


def _hashes(sha256: str) -> list[dict[str, str]]:
    return [{"alg": "SHA-256", "content": sha256}]


def _properties(**values: str) -> list[dict[str, str]]:
    return [{"name": f"stackbuild:{name}", "value": value} for name, value in values.items()]
