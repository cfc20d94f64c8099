"""Locking on a registry's image, with mocks of Ubuntu and of Huawei's CANN images."""

import json
from pathlib import Path

import pytest

from stackbuild.api import (
    BadInput,
    Fault,
    diff_locks,
    lock_stack,
    push_image,
    render_stack,
)
from stackbuild.check.checked import check_stack
from stackbuild.oci.image import assemble
from stackbuild.plan.planner import make_plan
from stackbuild.plan.steps import PulledStep, ScriptStep
from stackbuild.platforms import AMD64
from tests.support.commands import codes, write_stack
from tests.support.mirror import signing_key
from tests.support.small_images import layer_of, write_archive

CANN = "usr/local/Ascend/ascend-toolkit"
STATUS = "".join(
    f"Package: {name}\nStatus: {status}\nVersion: {version}\n{more}\n"
    for name, status, version, more in (
        ("libc6", "install ok installed", "2.35-1", ""),
        ("libgomp1", "install ok installed", "12-1", "Depends: libc6\n"),
        ("libc-bin", "install ok installed", "2.35-1", "Depends: libc6 (= 2.35-1)\n"),
        ("git", "deinstall ok config-files", "1", ""),
    )
)


def ubuntu(**more):
    libc = b"\x7fELF\0GNU C Library (Ubuntu GLIBC 2.35-1) stable release version 2.35.\n"
    return {
        "usr/lib/os-release": 'ID=ubuntu\nVERSION_ID="22.04"\nVERSION_CODENAME=jammy\n',
        "etc/os-release": ("symlink", "../usr/lib/os-release"),
        "lib": ("symlink", "usr/lib"),
        **{f"usr/lib/{machine}-linux-gnu/libc.so.6": libc for machine in ("x86_64", "aarch64")},
        "var/lib/dpkg/status": STATUS,
        "usr/share/keyrings/ubuntu-archive-keyring.gpg": bytes(
            signing_key("ubuntu").extract_certificate()
        ),
        **more,
    }


@pytest.fixture
def publish(publishing, mirror, workspace, registry, name):
    mirror.add_ubuntu()

    def publish(files, arches=("amd64", "arm64"), **settings):
        layers = [layer_of(workspace, files)]
        write_archive(
            workspace, "base.tar", [assemble(arch, layers, settings=settings) for arch in arches]
        )
        return push_image("base.tar", f"{registry.host}/{name}:1", untested=True)

    return publish


@pytest.fixture
def on_base(registry, name):
    def on_base(**keys):
        keys.setdefault("platforms", ["amd64"])
        return write_stack(base={"image": f"{registry.host}/{name}:1"}, **keys)

    return on_base


def part_of(stack, arch="amd64", **options):
    return lock_stack(stack, **options).lock.platforms[f"linux/{arch}"]


def test_each_platform_is_pinned_by_its_digest_until_it_is_updated(publish, on_base):
    first = publish(ubuntu())
    stack = on_base(platforms=["amd64", "arm64"])
    lock = lock_stack(stack).lock
    assert [part.base.digest for part in lock.platforms.values()] == [
        one.digest for one in first.images
    ]
    base = lock.platforms["linux/arm64"].base
    assert (lock.format, base.system, base.glibc, base.packages) == (3, "ubuntu:22.04", "2.35", ())

    Path("old.lock").write_bytes(lock.as_bytes())
    second = publish(ubuntu(later=""))
    on_base(platforms=["amd64", "arm64"], packages={"pip": ["pillow"]})
    assert part_of(stack).base.digest == first.images[0].digest
    assert part_of(stack, update=["base"]).base.digest == second.images[0].digest
    assert [change.group for change in diff_locks("old.lock", stack).platforms[0].changes] == [
        "base"
    ]


def test_its_environment_variables_are_kept_except_secrets(publish, on_base):
    env = [
        "PATH=/base/bin:/usr/bin",
        "LANG=zh_CN.UTF-8",
        "GPG_KEY=ab",
        "OWN=base",
        "HF_TOKEN=hidden",
    ]
    publish(
        ubuntu(), Env=[*env, "PIP_INDEX_URL=https://u:hidden@r.invalid/simple"], Entrypoint=["x"]
    )
    locked = lock_stack(on_base(env={"OWN": "stack"}))
    assert codes(locked) == ["base-image"] * 3 and "hidden" not in locked.path.read_text()
    settings = make_plan(locked, AMD64).settings
    assert settings.env["PATH"].startswith("/opt/python/bin:/base/bin:/usr/bin:")
    assert [settings.env[key] for key in ("LANG", "GPG_KEY", "OWN")] == [
        "zh_CN.UTF-8",
        "ab",
        "stack",
    ]
    assert (
        settings.labels["org.opencontainers.image.base.digest"]
        == part_of(locked.checked.file.path).base.digest
    )


def test_packages_are_locked_against_what_the_base_contains(publish, on_base, mirror):
    publish(ubuntu())
    mirror.add_deb("git", "2", suite="jammy", Depends="libc6 (>= 2.34), libgomp1")
    for package, more in (("libc6", {}), ("libc-bin", {"Depends": "libc6 (= 2.35-9)"})):
        mirror.add_deb(package, "2.35-9", suite="jammy-updates", **more)
    mirror.add_deb("libc6-dev", "2.35-9", suite="jammy-updates", Pre_Depends="libc6 (= 2.35-9)")

    def added(*apt, arch="amd64"):
        base = part_of(on_base(packages={"apt": apt}, platforms=[arch]), arch).base
        return [f"{deb.source} {deb.name} {deb.stage}" for deb in base.packages]

    assert added("git") == ["ubuntu git 1"]
    assert added("libc6-dev") == ["ubuntu libc-bin 1", "ubuntu libc6 1", "ubuntu libc6-dev 2"]
    assert added("libc-bin") == []
    assert added("git", arch="arm64") == ["ubuntu-ports git 1"]


def test_an_index_that_the_bases_keys_did_not_sign_is_refused(publish, on_base, mirror):
    publish(ubuntu())
    mirror.publish_suite("jammy", key="stranger")
    with pytest.raises(Fault, match="not the one that Ubuntu signed"):
        lock_stack(on_base(packages={"apt": ["git"]}))


def test_other_systems_get_no_packages_and_musl_is_refused(publish, on_base):
    euler = {
        "etc/os-release": 'ID="openEuler"\nVERSION_ID="22.03"',
        "usr/lib64/libc.so.6": "GNU C Library (GNU libc) stable release version 2.34.",
    }
    publish(euler)
    with pytest.raises(Fault, match=r"the base is openeuler:22\.03"):
        lock_stack(on_base(packages={"apt": ["git"]}))
    assert "libgomp1" in lock_stack(on_base()).findings[0].detail
    publish({"etc/os-release": "ID=alpine"})
    with pytest.raises(Fault, match="has no glibc"):
        lock_stack(on_base(), update=True)


def test_a_platform_that_the_base_lacks(publish, on_base):
    publish(ubuntu(), arches=["amd64"])
    with pytest.raises(BadInput, match="is for linux/amd64, not for linux/arm64"):
        lock_stack(on_base(platforms=["arm64"]))


def with_cann(version):
    info = {f"{CANN}/{version}/x86_64-linux/ascend_toolkit_install.info": f"version={version}\n"}
    return ubuntu(**info, **{f"{CANN}/latest": ("symlink", f"/{CANN}/{version}")})


@pytest.fixture
def ascend(on_base, mirror):
    for name in {
        text.partition("<")[0].partition(">")[0].partition("=")[0]
        for need in check_stack("mindspore-2.0-ascend").facts.needs
        if need.package == "cann"
        for text in need.pip
    }:
        mirror.add_wheel(name.lower(), "1.0")
    for need in check_stack("mindspore-2.0-ascend").facts.needs:
        for package in need.apt:
            mirror.add_deb(package, "1", suite="jammy", publish=False)
    mirror.publish_suite("jammy")
    return on_base(ascend={"cann": "6.3.RC1", "chip": "910"})


def test_cann_in_the_base_is_not_installed_again(publish, ascend):
    publish(with_cann("6.3.RC1"), Env=["ASCEND_OPP_PATH=/its/own"])
    plan = make_plan(lock_stack(ascend), AMD64)
    assert (plan.lock.cann, plan.settings.labels["stackbuild.cann"]) == (None, "6.3.RC1")
    assert (
        plan.settings.env["ASCEND_OPP_PATH"] == "/its/own" and "TBE_IMPL_PATH" in plan.settings.env
    )
    (step,) = (step for step in plan.steps_of(ScriptStep) if step.name == "cann")
    assert json.loads(step.texts["cann.json"])["installers"] == []
    text = render_stack(ascend, Path("out"), dockerfile_only=True).dockerfile.read_text()
    assert f"@{plan.lock.base.digest}\n" in text and "/usr/local/Ascend /usr" not in text


def test_another_cann_in_the_base_is_refused(publish, ascend):
    publish(with_cann("8.1.RC1"))
    with pytest.raises(
        Fault, match=r"pins CANN 6\.3\.RC1, but .* contains CANN 8\.1\.RC1"
    ) as caught:
        lock_stack(ascend)
    assert codes(caught) == ["cann-not-as-pinned"]


def test_a_mirror_serves_the_base_and_the_lock_does_not_name_it(
    publish, registry, name, monkeypatch
):
    publish(ubuntu())
    monkeypatch.setenv("STACKBUILD_CACHE", "empty")
    monkeypatch.setenv("STACKBUILD_REGISTRY_MIRRORS", f"r.invalid={registry.host}/team")
    locked = lock_stack(write_stack(base={"image": f"r.invalid/{name.partition('/')[2]}:1"}))
    assert registry.host not in locked.path.read_text()
    assert len(make_plan(locked, AMD64).steps_of(PulledStep)) == 1


@pytest.mark.parametrize(
    ("base", "message"),
    [
        ("ubuntu:22.04", "write {image: 'ubuntu:22.04'}"),
        ({"image": "Ubuntu:22.04"}, "in lower case"),
        ({"img": "ubuntu"}, "did you mean `image`"),
        (["ubuntu"], "base has the wrong type"),
    ],
)
def test_a_base_that_is_written_wrongly(base, message):
    with pytest.raises(BadInput, match=message):
        check_stack(write_stack(base=base))
