"""The SBOM of a real image, compared with what scanners find in that image."""

import json
from pathlib import Path

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator

from stackbuild.api import image_sbom
from tests.support.commands import run
from tests.support.engines import require_programs
from tests.support.small_stack import read_lock

# The licence scanner lists packages too, and needs no database.
TRIVY_OPTIONS = (
    *("--scanners=license", "--list-all-pkgs", "--format=json", "--cache-dir=trivy"),
    *("--offline-scan", "--skip-version-check", "--disable-telemetry"),
)


def debian_version(package, prefix=""):
    epoch, version, release = (package.get(prefix + key) for key in ("Epoch", "Version", "Release"))
    return (f"{epoch}:" if epoch else "") + (version or "") + (f"-{release}" if release else "")


def trivy_packages(*arguments):
    """Return the packages by type, each with the source that advisories are looked up by."""
    results = json.loads(run("trivy", *arguments, *TRIVY_OPTIONS).stdout)["Results"]
    return {
        result["Type"]: {
            (one["Name"], debian_version(one), one.get("SrcName"), debian_version(one, "Src"))
            for one in result["Packages"]
        }
        for result in results
        if "Packages" in result
    }


def test_trivy_finds_the_same_packages_in_the_image_and_in_its_sbom(small):
    require_programs("trivy")
    image_sbom(small.path, output="sbom.json")
    validator = JsonStrictValidator(SchemaVersion.V1_6)
    assert validator.validate_str(Path("sbom.json").read_text()) is None
    in_sbom = trivy_packages("sbom", "sbom.json")
    # In an image, Trivy looks for conda packages only below a directory named envs.
    conda = {(name, version) for name, version, *_ in in_sbom.pop("conda-pkg")}
    assert conda == {(one["name"], one["version"]) for one in read_lock(small.path)["conda"]}
    assert in_sbom.keys() == {"debian", "python-pkg"}
    assert in_sbom == trivy_packages("image", "--input", small.path.with_suffix(".tar"))


def syft_packages(*arguments):
    printed = run("syft", *arguments, "-o", "syft-json", env={"SYFT_CHECK_FOR_APP_UPDATE": "false"})
    # Syft also recognises single programs, which belong to packages that are listed.
    packages = (one for one in json.loads(printed.stdout)["artifacts"] if one["type"] != "binary")
    return {(one["type"], one["name"], one["version"]) for one in packages}


@pytest.mark.heavy
def test_syft_finds_the_same_packages_in_the_image_and_in_its_sbom(small):
    require_programs("syft")
    image_sbom(small.path, output="sbom.json")
    options = ("--from=oci-archive", "--select-catalogers=+conda-meta-cataloger")
    in_image = syft_packages("scan", small.path.with_suffix(".tar"), *options)
    assert {kind for kind, _, _ in in_image} == {"deb", "python", "conda"}
    assert syft_packages("convert", "sbom.json") == in_image
