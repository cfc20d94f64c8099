"""A build on a base image that is pulled from a real registry on loopback."""

import json
import tarfile
from pathlib import Path

from tests.support.archives import sha256
from tests.support.commands import report, run, stackbuild
from tests.support.engines import require_programs
from tests.support.images import validate_archive
from tests.support.small_stack import copy_framework_wheel, read_lock, write_stack_like


def push_debian_layer(archive, reference):
    """Push the archive's first layer as an image of its own, and return that image's manifest."""
    require_programs("skopeo")
    with tarfile.open(archive) as tar:

        def read_blob(descriptor):
            return tar.extractfile("blobs/" + descriptor["digest"].replace(":", "/")).read()

        (entry,) = json.load(tar.extractfile("index.json"))["manifests"]
        manifest = json.loads(read_blob(entry))
        config = json.loads(read_blob(manifest["config"]))
        layer = read_blob(manifest["layers"][0])

    del manifest["layers"][1:], config["rootfs"]["diff_ids"][1:]
    config.pop("history", None)
    config["config"] = {"Env": ["PATH=/usr/bin:/bin", "FROM_BASE=kept"], "User": "nobody"}
    config_blob = json.dumps(config).encode()
    manifest["config"] |= {"digest": f"sha256:{sha256(config_blob)}", "size": len(config_blob)}

    # skopeo's `dir` format: the manifest, and each blob under its hash.
    Path("base").mkdir()
    Path("base/manifest.json").write_text(json.dumps(manifest))
    for blob in (config_blob, layer):
        Path("base", sha256(blob)).write_bytes(blob)
    run("skopeo", "copy", "--dest-tls-verify=false", "dir:base", f"docker://{reference}")
    return manifest


def test_python_and_a_debian_package_run_on_top_of_the_base(small, registry, name):
    reference = f"{registry.host}/{name}:base"
    base = push_debian_layer(small.path.with_suffix(".tar"), reference)
    packages = {"pip": [copy_framework_wheel(small)], "apt": ["hello"]}
    stack = write_stack_like(small, base={"image": reference}, packages=packages)
    report("build", stack, "-o", "image.tar")

    _, manifest = validate_archive("image.tar")
    assert manifest["layers"][0]["digest"] == base["layers"][0]["digest"]
    added = read_lock(stack)["base"]["packages"]
    assert [package["name"] for package in added] == ["hello"]

    # The base's environment variables are kept, and its user is not.
    script = "hello; echo $FROM_BASE; id -un; python -c 'import mindspore, sys; print(sys.prefix)'"
    output = stackbuild("run", stack, "--", "sh", "-ec", script).stdout
    assert output.splitlines() == ["Hello, world!", "kept", "root", "/opt/python"]
