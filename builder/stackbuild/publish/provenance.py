"""Describes what an image was built from, as an in-toto statement with SLSA provenance v1.

The statement is generated from the image's own records, possibly long after the build and on
another machine. It therefore does not say who built the image, where or when.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from typing import Any

from stackbuild.fileio import canonical_json
from stackbuild.images.metadata import LOCK_PATH, STACK_PATH, Records
from stackbuild.oci.image import Image
from stackbuild.publish.materials import base_purl_of, data_of, materials_of, models_of

PROVENANCE_MEDIA_TYPE = "application/vnd.in-toto+json"
PREDICATE_TYPE = "https://slsa.dev/provenance/v1"
BUILD_TYPE = "urn:stackbuild:build-type:stack:v1"
# SLSA requires a builder id. This one makes no claim about who built the image.
BUILDER_ID = "urn:stackbuild:builder:unidentified"


def provenance_of(image: Image, records: Records, name: str) -> bytes:
    """Return the provenance as canonical JSON. `name` is the image's name in its registry."""
    definition = {
        "buildType": BUILD_TYPE,
        # Only refer to the stack, which can contain mirror URLs and private environment variables.
        "externalParameters": {
            "platform": records.build.platform,
            "stack": {"name": records.name, "pathInImage": f"/{STACK_PATH}"},
            "lock": {
                "pathInImage": f"/{LOCK_PATH}",
                "digest": {"sha256": hashlib.sha256(records.lock.as_bytes()).hexdigest()},
            },
        },
        "internalParameters": {"buildId": records.build.build_id},
        "resolvedDependencies": list(_dependencies(records)),
    }
    builder = {"id": BUILDER_ID, "version": {"stackbuild": records.build.stackbuild}}
    return canonical_json(
        {
            "_type": "https://in-toto.io/Statement/v1",
            "subject": [{"name": name, "digest": _digest_set(image.digest)}],
            "predicateType": PREDICATE_TYPE,
            "predicate": {"buildDefinition": definition, "runDetails": {"builder": builder}},
        }
    )


def _dependencies(records: Records) -> Iterator[dict[str, Any]]:
    if base := records.own_lock.base:
        yield {"name": base.image, "uri": base_purl_of(records), "digest": _digest_set(base.digest)}
    model_files = (file for _, files in models_of(records).values() for file in files)
    for material in (*materials_of(records), *data_of(records), *model_files):
        yield {
            "name": material.file.filename,
            "uri": material.purl,
            "digest": {"sha256": material.file.sha256},
            **({} if material.is_installed else {"annotations": {"buildOnly": True}}),
        }


def _digest_set(digest: str) -> dict[str, str]:
    algorithm, _, value = digest.partition(":")
    return {algorithm: value}
