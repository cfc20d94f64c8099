"""The SBOM and the provenance, read by their formats' own libraries."""

import hashlib
import json
from dataclasses import replace

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
from google.protobuf import json_format
from in_toto_attestation.predicates.provenance.v1.provenance_pb2 import Provenance
from in_toto_attestation.v1 import statement_pb2
from in_toto_attestation.v1.resource_descriptor import ResourceDescriptor
from in_toto_attestation.v1.statement import Statement
from packageurl import PackageURL

from stackbuild import resources
from stackbuild.check.checked import check_stack
from stackbuild.images.metadata import build_file, read_records, stack_and_lock_files
from stackbuild.lockfile.locked_file import LockedFile, LockedModel
from stackbuild.lockfile.model import BaseImageLock, Lock, ProjectBuild, SourceBuild, read_lock
from stackbuild.oci.image import assemble
from stackbuild.platforms import parse_platform
from stackbuild.publish.image_texts import ImageTexts
from stackbuild.publish.installed import installed_packages
from stackbuild.publish.provenance import provenance_of
from stackbuild.publish.purls import conda_purl, deb_purl, python_purl
from stackbuild.publish.sbom import sbom_of
from tests.support.small_images import layer_of

NAME = "registry.example/team/trainer"
IMAGE = assemble("amd64", [], created="2026-07-12T00:00:00Z")
SHIPPED = [
    (path.stem, platform)
    for path in sorted(resources.STACKS.glob("*.lock"))
    for platform in read_lock(path).platforms
]


def shipped(name, platform="linux/amd64"):
    checked = check_stack(name)
    stack = checked.file.stack
    files = stack_and_lock_files(stack.as_data(), read_lock(checked.file.lock_path))
    files |= build_file(stack, parse_platform(platform), "0" * 64, {})
    return read_records(lambda path: files[path].encode(), name)


def locked(name, version, source, file, **more):
    sha256 = hashlib.sha256(file.encode()).hexdigest()
    return dict(name=name, version=version, source=source, file=file, sha256=sha256, **more)


def on_a_base(cann):
    records = shipped("mindspore-2.0-cpu")
    git = "pool/main/g/git/git-man_2.34.1-1ubuntu1_all.deb"
    base = {
        "image": "registry.example/vendor/cann:8.0",
        "digest": f"sha256:{'b' * 64}",
        "system": "ubuntu:22.04",
        "glibc": "2.35",
        "cann": cann,
        "env": {},
        "layers": [locked("layer-1", "1", "registry", "registry.example/cann", diff_id="c" * 64)],
        "packages": [locked("git-man", "1:2.34.1-1ubuntu1", "ubuntu", git, stage=1)],
    }
    base = BaseImageLock.model_validate_json(json.dumps(base))
    own = records.own_lock.model_copy(update={"base": base})
    return replace(records, lock=Lock.of(records.lock.inputs, {"linux/amd64": own}))


def valid_sbom(records, image=IMAGE, installed=()):
    content = sbom_of(image, records, installed)
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(content.decode()) is None
    sbom = json.loads(content)
    references = [component["bom-ref"] for component in sbom["components"]]
    assert len(set(references)) == len(references)
    assert sbom["dependencies"] == [{"ref": image.id, "dependsOn": references}]
    return sbom


def valid_provenance(records, image=IMAGE):
    content = provenance_of(image, records, NAME)
    Statement.copy_from_pb(json_format.Parse(content, statement_pb2.Statement())).validate()
    statement = json.loads(content)
    predicate = json_format.ParseDict(statement["predicate"], Provenance())
    for dependency in predicate.build_definition.resolved_dependencies:
        ResourceDescriptor.copy_from_pb(dependency).validate()
        PackageURL.from_string(dependency.uri)
    return statement


def dependencies(statement):
    return statement["predicate"]["buildDefinition"]["resolvedDependencies"]


def by_name(sbom):
    return {component["name"]: component for component in sbom["components"]}


@pytest.mark.parametrize(("name", "platform"), SHIPPED)
def test_shipped_locks(name, platform):
    records = shipped(name, platform)
    lock = records.own_lock
    sbom, statement = valid_sbom(records), valid_provenance(records)
    system, *packages = sbom["components"]
    assert system["type"] == "operating-system"
    assert f"{system['name']}:{system['version']}" == check_stack(name).file.stack.base

    kinds = {"deb": lock.debian.packages, "conda": lock.conda, "generic": lock.cann or ()}
    kinds["pypi"] = (*lock.wheels, *lock.archives)
    listed = []
    for package in packages:
        purl = PackageURL.from_string(package["purl"])
        assert purl.to_string() == package["purl"]
        [digest] = package.get("hashes") or package["pedigree"]["ancestors"][0]["hashes"]
        listed.append((purl.type, purl.version, digest["content"]))
        if purl.type == "deb":
            assert purl.qualifiers["arch"] in ("all", parse_platform(platform).arch)
            assert purl.qualifiers["distro"] == f"debian-{system['version']}"
    assert sorted(listed) == sorted((k, f.version, f.sha256) for k in kinds for f in kinds[k])

    used = {one["digest"]["sha256"]: "annotations" in one for one in dependencies(statement)}
    assert set(used) == {file.sha256 for file in lock.files}
    assert {sha256 for sha256 in used if not used[sha256]} == {row[2] for row in listed}
    assert "fakeroot" not in by_name(sbom)
    assert "://" not in json.dumps([sbom, statement["predicate"]])


@pytest.mark.parametrize(
    ("purl", "file", "expected"),
    [
        (
            lambda file: deb_purl(file, "debian:12"),
            ("libstdc++6", "1:12+b1", "debian", "pool/main/g/gcc-12/libstdc++6_12+b1_arm64.deb"),
            "deb/debian/libstdc%2B%2B6@1:12%2Bb1?arch=arm64&distro=debian-12&upstream=gcc-12",
        ),
        (
            conda_purl,
            ("ld_impl-x", "2.4", "conda-forge", "noarch/ld_impl-x-2.4-h1.2_0.tar.bz2"),
            "conda/ld_impl-x@2.4?build=h1.2_0&channel=conda-forge&subdir=noarch&type=tar.bz2",
        ),
        (
            python_purl,
            ("My_Lib", "1+cpu", "url", "https://files.example/My_Lib-1%2Bcpu-py3-none-any.whl"),
            "pypi/my-lib@1%2Bcpu?file_name=My_Lib-1%2Bcpu-py3-none-any.whl",
        ),
        (python_purl, ("mine", "1", "local", "/home/someone/mine"), "pypi/mine@1"),
    ],
)
def test_purls(purl, file, expected):
    assert purl(LockedFile(**locked(*file))) == f"pkg:{expected}"


@pytest.mark.parametrize(("cann", "version"), [("8.0.0", "8.0.0"), ("unknown", None)])
def test_a_base_image(cann, version):
    records = on_a_base(cann)
    sbom = valid_sbom(records)
    components = by_name(sbom)
    assert components["ubuntu"]["version"] == "22.04"
    assert components["ascend-cann"].get("version") == version
    assert sbom["compositions"][0]["aggregate"] == "incomplete"
    purl = components["registry.example/vendor/cann"]["purl"]
    qualifiers = {"arch": "amd64", "repository_url": "registry.example/vendor/cann", "tag": "8.0"}
    expected = PackageURL("oci", None, "cann", f"sha256:{'b' * 64}", qualifiers)
    assert PackageURL.from_string(purl) == expected
    assert [one["purl"] for one in components.values() if "pkg:deb" in one["bom-ref"]] == [
        "pkg:deb/ubuntu/git-man@1:2.34.1-1ubuntu1?arch=all&distro=ubuntu-22.04&upstream=git"
    ]

    base, *files = dependencies(valid_provenance(records))
    assert (base["uri"], base["digest"]) == (purl, {"sha256": "b" * 64})
    [libc] = [one for one in files if one["uri"].startswith("pkg:deb/debian/libc6@")]
    assert libc["annotations"] == {"buildOnly": True}
    assert "distro" not in libc["uri"]


def with_locked(**parts):
    records = shipped("mindspore-2.0-cpu")
    platforms = {"linux/amd64": records.own_lock.model_copy(update=parts)}
    return replace(records, lock=records.lock.model_copy(update={"platforms": platforms}))


def installed_from(workspace, files):
    return installed_packages(
        ImageTexts(workspace, assemble("amd64", [layer_of(workspace, files)]))
    )


def test_a_source_build_and_the_project_have_the_metadata_that_their_builds_gave(workspace):
    archive = LockedFile(**locked("tool", "0", "local", "tool", is_version_estimated=True))
    records = with_locked(
        sources=(SourceBuild(archive=archive, wheels=()),),
        project=ProjectBuild(name="demo", wheels=()),
    )
    site = "opt/python/lib/python3.9/site-packages"
    files = {
        f"{site}/{name}-1.5.dist-info/METADATA": f"Name: {name}\nVersion: 1.5\nLicense: ISC"
        for name in ("tool", "demo")
    }
    components = by_name(valid_sbom(records, installed=installed_from(workspace, files)))
    for name, source in {"tool": "local", "demo": "project"}.items():
        assert components[name]["purl"] == f"pkg:pypi/{name}@1.5"
        assert components[name]["licenses"] == [{"license": {"id": "ISC"}}]
        assert components[name]["properties"] == [{"name": "stackbuild:source", "value": source}]


def test_models_and_files_from_urls(workspace):
    commit = "c" * 40
    weights = LockedFile(**locked("Org--tiny", commit, "huggingface", "a b/w.bin", size=1))
    model = LockedModel(repo="Org/tiny", revision="main", commit=commit, files=(weights,))
    data = LockedFile(**locked("labels.txt", "1", "data", "https://inner.example/l", size=1))
    records = with_locked(models=(model, model.model_copy(update={"revision": "v1"})), data=(data,))
    card = {f"hub/models--Org--tiny/snapshots/{commit}/README.md": "---\nlicense: mit\n---\n"}
    sbom = valid_sbom(records, installed=installed_from(workspace, card))
    listed_data, listed_model = sbom["components"][-2:]
    assert (listed_data["type"], listed_data["hashes"][0]["content"]) == ("data", data.sha256)
    assert listed_model["type"] == "machine-learning-model"
    assert listed_model["purl"] == f"pkg:huggingface/Org/tiny@{commit}"
    assert listed_model["licenses"] == [{"license": {"id": "MIT"}}]
    (file,) = listed_model["components"]
    assert (file["name"], file["hashes"][0]["content"]) == ("a b/w.bin", weights.sha256)
    statement = valid_provenance(records)
    assert [(one["uri"], one["digest"]["sha256"]) for one in dependencies(statement)[-2:]] == [
        (f"pkg:generic/labels.txt?checksum=sha256:{data.sha256}", data.sha256),
        (f"pkg:huggingface/Org/tiny@{commit}#a%20b/w.bin", weights.sha256),
    ]
    assert "inner" not in json.dumps([sbom, statement])


def test_the_sbom_follows_from_the_image_id():
    records = shipped("mindspore-2.0-cpu")
    assert sbom_of(IMAGE, records) == sbom_of(replace(IMAGE, format="docker"), records)
    dated, undated = valid_sbom(records), valid_sbom(records, assemble("amd64", []))
    assert dated["metadata"]["timestamp"] == "2026-07-12T00:00:00Z"
    assert "timestamp" not in undated["metadata"]
    assert dated["serialNumber"] != undated["serialNumber"]


def test_the_provenance_names_the_manifest_and_claims_no_builder_or_time():
    records = shipped("mindspore-2.0-cpu")
    private = {"mirrors": {"pip": "https://inner.example/simple"}, "env": {"KEY": "inner"}}
    records = replace(records, stack=records.stack | private)
    image = replace(IMAGE, format="docker")
    statement = valid_provenance(records, image)
    assert statement["subject"] == [{"name": NAME, "digest": {"sha256": image.digest[7:]}}]
    assert list(statement["predicate"]["runDetails"]) == ["builder"]
    assert statement["predicate"]["runDetails"]["builder"]["id"].endswith(":unidentified")
    lock = (resources.STACKS / "mindspore-2.0-cpu.lock").read_bytes()
    parameters = statement["predicate"]["buildDefinition"]["externalParameters"]
    assert parameters["lock"]["digest"] == {"sha256": hashlib.sha256(lock).hexdigest()}
    assert "inner" not in json.dumps([statement, valid_sbom(records)])
