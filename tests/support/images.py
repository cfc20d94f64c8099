"""Reads image archives with the standard library alone, as a check on the product's own code."""

import gzip
import hashlib
import io
import json
import posixpath
import tarfile

from tests.support.archives import sha256


def layer_members(blob):
    """Return each member with its content, and assert that the layer is well formed."""
    members = {}
    with tarfile.open(fileobj=io.BytesIO(gzip.decompress(blob))) as tar:
        for member in tar:
            parent = posixpath.dirname(member.name)
            assert member.name not in members
            assert not parent or members[parent][0].isdir()
            content = tar.extractfile(member).read() if member.isfile() else None
            members[member.name] = (member, content)
    return members


def validate_archive(path):
    """Check all hashes of an archive with one image, and return its config and manifest."""
    with tarfile.open(path) as tar:

        def blob(descriptor):
            content = tar.extractfile("blobs/" + descriptor["digest"].replace(":", "/")).read()
            assert f"sha256:{sha256(content)}" == descriptor["digest"]
            assert len(content) == descriptor["size"]
            return content

        assert json.load(tar.extractfile("oci-layout")) == {"imageLayoutVersion": "1.0.0"}
        (entry,) = json.load(tar.extractfile("index.json"))["manifests"]
        manifest = json.loads(blob(entry))
        config = json.loads(blob(manifest["config"]))
        for layer, diff_id in zip(manifest["layers"], config["rootfs"]["diff_ids"], strict=True):
            digest = hashlib.sha256()
            with gzip.open(io.BytesIO(blob(layer))) as stream:
                while chunk := stream.read(1 << 20):
                    digest.update(chunk)
            assert f"sha256:{digest.hexdigest()}" == diff_id
        (listed,) = json.load(tar.extractfile("manifest.json"))
        names = ["blobs/" + layer["digest"].replace(":", "/") for layer in manifest["layers"]]
        assert listed["Layers"] == names
    assert len(manifest["layers"]) <= 20
    return config, manifest


def tar_listing(stream):
    """Map each path in a tar to its type, mode, owner, and content hash or link target."""
    listing = {}
    with tarfile.open(fileobj=stream, mode="r|") as tar:
        for member in tar:
            content = sha256(tar.extractfile(member).read()) if member.isfile() else member.linkname
            described = (member.type, member.mode & 0o7777, member.uid, member.gid, content)
            listing[f"/{member.name}"] = listing[f"/{content}"] if member.islnk() else described
    return listing
