"""Makes images of a few files, with the same labels and records as stackbuild's own."""

import json
import random
from pathlib import Path

import yaml

from stackbuild import resources
from stackbuild.images.layers import store_layer
from stackbuild.images.lineage import LAST_LAYER_TITLE, sealed
from stackbuild.oci.archive_writer import archive_chunks
from stackbuild.oci.entries import file_entry, symlink_entry
from stackbuild.oci.image import Image, assemble


def layer_of(workspace, files):
    """Store a layer of `files`. A value is a file's content, or ("symlink", target)."""
    entries = (
        symlink_entry(path, value[1])
        if isinstance(value, tuple)
        else file_entry(path, value.encode() if isinstance(value, str) else value)
        for path, value in files.items()
    )
    return store_layer(workspace, entries)


def write_archive(workspace, path, images):
    named = {f"image:{image.architecture}": image for image in images}
    Path(path).write_bytes(b"".join(archive_chunks(named, workspace.cache.blob_path)))
    return {image.architecture: image for image in images}


def write_trainer(
    workspace,
    path="image.tar",
    arches=("amd64",),
    device="cpu",
    seeds=(1, 2),
    contents=None,
    **stack,
):
    """Write an archive with one random layer per seed, and return its images by architecture.

    `contents` are files for one more layer, which do not change the build id.
    """
    lock = (resources.STACKS / "mindspore-2.0-cpu.lock").read_text()
    stack = {
        "name": "trainer",
        "python": "3.9",
        "framework": {"name": "mindspore", "version": "2.0.0"},
        **stack,
    }
    noise = [layer_of(workspace, {f"{n}.bin": random.Random(n).randbytes(600_000)}) for n in seeds]
    noise += [layer_of(workspace, contents)] if contents else []
    images = []
    for arch in arches:
        build_id = f"{arch}-{device}-{seeds}"
        build = {
            "format": 1,
            "build_id": build_id,
            "stackbuild": "0.3.0",
            "platform": f"linux/{arch}",
        }
        records = {
            "stack.yaml": yaml.safe_dump(stack),
            "stack.lock": lock,
            "build.json": json.dumps(build),
        }
        last = layer_of(
            workspace, {f"etc/stackbuild/{name}": text for name, text in records.items()}
        )
        labels = {"stackbuild.build-id": build_id, "stackbuild.device": device}
        labels |= {f"stackbuild.waive.{code}": why for code, why in stack.get("waive", {}).items()}
        image = assemble(
            arch,
            [*noise, last],
            settings={"Labels": labels},
            titles=[*["noise"] * len(noise), LAST_LAYER_TITLE],
            created="2024-01-01T00:00:00Z",
        )
        images.append(sealed(image))
    return write_archive(workspace, path, images)


def derive(workspace, image, step=None, files=None, **settings):
    """Return a child of `image` with a layer of `files` or other settings, and a history `step`."""
    config, added = image.config, [layer_of(workspace, files)] if files else []
    config["config"] |= settings
    config["rootfs"]["diff_ids"] += [f"sha256:{layer.diff_id}" for layer in added]
    if step:
        config["history"].append({"created_by": step, "empty_layer": not added})
    return Image(json.dumps(config).encode(), (*image.layers, *added))


def write_smoke_report(image, path="smoke.json", status="passed", device=None, **more):
    """Write a report as `stackbuild-smoke --output` does."""
    printed = {
        "format": 1,
        "build_id": image.labels["stackbuild.build-id"],
        "device": device or image.labels["stackbuild.device"],
        "checks": [{"name": "train", "status": status, "summary": "", "seconds": 1}],
    }
    Path(path).write_text(json.dumps(printed | more))
    return Path(path)
