"""Tests each finding of the audit on small real libraries."""

import json
import os
import tarfile
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stackbuild.api import BadInput, Progress, audit_image, audit_prefix
from stackbuild.audit.elf import Elf
from stackbuild.audit.symbols import read_symbols
from stackbuild.audit.window import BadBinary, Window
from stackbuild.host.ld_cache import read_cache
from stackbuild.platforms import host_platform
from tests.support.archives import make_tar, sha256
from tests.support.audit_root import Root, fatbin, with_torch
from tests.support.commands import codes, report, stackbuild
from tests.support.linker import MACHINE, MODULE, SITE, for_other_processor, tar_of, write_image


@pytest.fixture
def root(linker, tmp_path):
    return Root(linker, tmp_path / "root")


def severities(result):
    return [(finding.code, finding.severity) for finding in result.findings]


def test_a_missing_library_names_its_chain_and_its_package(root):
    root.library("cv2.libs/libQt5.so", needs=["libGL.so.1"])
    for name in ("cv2/a", "cv2/b"):
        root.module(name, "libQt5.so", runpath="$ORIGIN/../cv2.libs")
    (finding,) = report("audit", root.image(), status=1)["findings"]
    assert (finding["code"], finding["message"]) == (
        "missing-library",
        "libQt5.so needs libGL.so.1, which cannot be found",
    )
    assert "cv2.libs/libQt5.so, by the RUNPATH of a." in finding["detail"]
    assert "It affects 2 modules" in finding["detail"] and "libgl1" in finding["fix"]
    root.library(f"/usr/lib/{MACHINE}-linux-gnu/libGL.so.1")
    assert "audit passed: 2 extension modules" in stackbuild("audit", root.image()).stdout


def test_many_symbols_with_one_cause_are_one_finding(root):
    names = [f"cublasLt{letter}" for letter in "ABCDE"]
    root.library(
        "/new/libcublas.so.11",
        uses=names,
        needs=["libcublasLt.so.11", "libz.so.1"],
        runpath="$ORIGIN",
    )
    root.library("/new/libz.so.1")
    root.library("/new/libcublasLt.so.11", names)
    root.library("/old/libcublasLt.so.11", names[:1])
    root.module("user", "libcublas.so.11", runpath="/new")
    assert severities(root.audit()) == []
    lacking, hidden = root.audit(LD_LIBRARY_PATH="/old").findings
    assert (
        "cublasLtB, cublasLtC, cublasLtD and 1 more, which libcublasLt.so.11 lacks"
        in lacking.message
    )
    assert (
        "/old/libcublasLt.so.11, by LD_LIBRARY_PATH" in lacking.detail
        and "remove /old from" in lacking.fix
    )
    assert (hidden.code, hidden.severity) == ("shadowed-library", "warning")
    (root.site / f"user.{MODULE}").unlink()
    assert severities(root.audit(LD_LIBRARY_PATH="/old:/new"))[0] == ("missing-symbol", "error")


def test_a_missing_version_is_reported_without_its_symbols(root):
    newer = root.linker.stub(
        "libstdc++.so.6", "a", "b", versions={"GLIBCXX_3.4": ["a"], "GLIBCXX_3.4.30": ["b"]}
    )
    root.library(
        f"/usr/lib/{MACHINE}-linux-gnu/libstdc++.so.6", ["a"], versions={"GLIBCXX_3.4": ["a"]}
    )
    root.module("fast", newer, uses=["a", "b"])
    (finding,) = root.audit().findings
    assert (
        finding.code == "missing-version"
        and "GLIBCXX_3.4.30, which libstdc++.so.6 lacks" in finding.message
    )


def cudnn(root, directory, minor):
    root.write(
        f"{directory}/include/cudnn_version.h",
        f"#define CUDNN_MAJOR 9\n#define CUDNN_MINOR {minor}\n#define CUDNN_PATCHLEVEL 1",
    )
    for part in [
        "",
        *[
            "_graph",
            "_ops",
            "_cnn",
            "_adv",
            "_heuristic",
            "_engines_precompiled",
            "_engines_runtime_compiled",
        ],
    ]:
        root.library(f"{directory}/lib/libcudnn{part}.so.9", runpath="$ORIGIN")


def test_an_extension_for_another_torch(root):
    with_torch(root)
    root.library("vision/_ops.so", uses=["_ZN3c103newEv"], needs=["libc10.so"])
    assert severities(root.audit()) == []
    root.library("vision/_ops.so", uses=["_ZN3c103oldEv"], needs=["libc10.so"])
    (finding,) = root.audit().findings
    assert finding.severity == "error" and "built for another torch" in finding.fix


def test_cudnns_sub_libraries_come_from_one_release(root):
    with_torch(root, "libcudnn.so.9")
    for directory, minor in (("nvidia/cudnn", 5), ("/old", 1), ("/same", 5)):
        cudnn(root, directory, minor)
    assert severities(root.audit()) == severities(root.audit(LD_LIBRARY_PATH="/same/lib")) == []
    (finding,) = root.audit(LD_LIBRARY_PATH="/old/lib").findings
    assert (finding.code, finding.severity) == ("shadowed-library", "error")
    assert "(9.5.1)" in finding.message and "(9.1.1)" in finding.message
    assert finding.detail.endswith(
        "opens libcudnn_graph.so.9: /old/lib/libcudnn_graph.so.9, by LD_LIBRARY_PATH"
    )


def test_a_version_that_differs_from_the_pin(root):
    with_torch(root, "libcudnn.so.9")
    cudnn(root, "nvidia/cudnn", 5)
    for pin, expected in (("9.1.1.17", "warning"), ("9.10.1.4", "error")):
        root.write("torch-2.7.1.dist-info/METADATA", f"Requires-Dist: nvidia-cudnn-cu12=={pin}\n")
        assert severities(root.audit()) == [("not-as-pinned", expected)]
    root.stack({}, {"version": "12.6", "cudnn": "9.5.1.17"})
    assert severities(root.audit()) == []
    root.stack({}, {"version": "12.6", "cudnn": "9.1.1.17"})
    assert severities(root.audit()) == [("not-as-pinned", "error")]
    root.stack({"waive": {"not-as-pinned": "a reason"}}, {"cudnn": "9.1.1.17"})
    assert severities(root.audit()) == [("not-as-pinned", "note")]


def test_paddle_opens_names_with_no_version(root):
    root.write("paddlepaddle_gpu-2.6.2.dist-info/METADATA")
    root.library("paddle/base/libpaddle.so", source=fatbin([70] * 20 + [90]))
    for name in [
        "cublas",
        "cublasLt",
        "cufft",
        "curand",
        "cusolver",
        "cusparse",
        "nccl",
        "nvjpeg",
        "nvrtc",
    ]:
        root.library(f"/cuda/lib{name}.so")
    root.library("/cuda/libcudnn.so.7")
    (finding,) = root.audit(LD_LIBRARY_PATH="/cuda").findings
    assert finding.severity == "error" and finding.fix.endswith(
        "ln -s libcudnn.so.7 /cuda/libcudnn.so"
    )
    root.library("/own/libcudnn.so")
    env = {"LD_LIBRARY_PATH": "/cuda", "FLAGS_cudnn_dir": "/own"}
    assert severities(root.audit(["V100"], **env)) == []
    assert severities(root.audit(["H100"], **env)) == [("no-gpu-code", "error")]


def test_which_gpus_it_runs_on(root):
    with_torch(root)
    root.module("fused", source=fatbin([80], ptx=[80]))
    result = root.audit(["A10", "H100"])
    routes = {one.capability: one.route for one in result.runs_on}
    assert routes == {
        "8.0": "machine code",
        "8.6": "machine code",
        "8.9": "machine code",
        "9.0": "PTX",
    }
    assert severities(result) == [("gpu-through-ptx", "warning")]
    root.stack({"cuda": {"gpus": ["A100", "RTX 5090"]}})
    assert severities(root.audit()) == [("no-gpu-code", "error")]


def test_the_driver_must_come_from_the_host(root):
    root.module("user", "libcuda.so.1", uses=["cuInit"])
    assert (
        severities(
            root.audit(LD_LIBRARY_PATH="/usr/local/nvidia/lib64:/usr/local/Ascend/driver/lib64")
        )
        == []
    )
    for directory in ("stubs", "compat", "lib64"):
        root.library(f"/usr/local/cuda/{directory}/libcuda.so.1")
    assert severities(root.audit()) == []
    for directory, severity in (("stubs", "error"), ("compat", "warning"), ("lib64", "error")):
        assert severities(root.audit(LD_LIBRARY_PATH=f"/usr/local/cuda/{directory}")) == [
            ("driver-library", severity)
        ]
    prefix, cuda = root.path / "opt/env", root.path / "usr/local/cuda"
    assert severities(audit_prefix(prefix, env={"LD_LIBRARY_PATH": f"{cuda}/lib64"})) == []
    assert severities(audit_prefix(prefix, env={"LD_LIBRARY_PATH": f"{cuda}/stubs"})) == [
        ("driver-library", "error")
    ]


def test_entries_of_the_path(root):
    root.write("/usr/local/cuda/lib64/README")
    empty, typo, variable = root.audit(LD_LIBRARY_PATH="/usr/loacl/cuda/lib46:$CUDA/lib:").findings
    assert (empty.code, typo.code) == ("empty-path-entry", "missing-path-entry")
    assert (
        typo.fix == "did you mean /usr/local/cuda/lib64?"
        and "does not expand environment variables" in variable.fix
    )


def test_a_stale_cache(root):
    root.library("/own/libx.so.1")
    root.module("user", "libx.so.1")
    root.write("/etc/ld.so.conf", "include ld.so.conf ld.so.conf.d/*.conf")
    root.write("/etc/ld.so.conf.d/own.conf", "/own")
    (finding,) = root.audit().findings
    assert finding.severity == "error" and finding.fix.startswith("run ldconfig")
    assert severities(root.audit(NVIDIA_VISIBLE_DEVICES="all")) == [("stale-cache", "warning")]


def test_a_binary_for_another_cpu_architecture(root):
    other = MODULE.replace(MACHINE, "riscv64")
    root.module("both/a")
    for path in (f"both/a.{other}", f"wrong/a.{other}", "wrong/b.abi3.so"):
        for_other_processor(root.library(path))
    (finding,) = root.audit().findings
    assert finding.code == "wrong-processor" and "2 modules: wrong/a." in finding.detail


def test_a_missing_optional_library_is_not_an_error(root):
    root.module("trt/plugin", "libnvinfer.so.8", "libcudart.so.11.0")
    root.library("onnx/libprovider.so", needs=["libcudart.so.11.0"])
    root.module("mindspore/_c_expression")
    root.library("mindspore/lib/plugin/libmindspore_gpu.so.11.6", needs=["libcublas.so.11"])
    assert {severity for _, severity in severities(root.audit())} == {"note"}
    root.stack({"cuda": {}})
    assert severities(root.audit())[0] == ("missing-library", "error")


def test_a_provider_that_is_opened_for_the_gpu_must_find_its_cuda(root):
    root.write(
        "onnxruntime_gpu-1.17.1.dist-info/METADATA", "Name: onnxruntime-gpu\nVersion: 1.17.1"
    )
    root.module("onnxruntime/capi/onnxruntime_pybind11_state")
    root.library("onnxruntime/capi/libonnxruntime_providers_cuda.so", needs=["libcublas.so.11"])
    root.library("/cuda/libcublas.so.12")
    assert severities(root.audit(LD_LIBRARY_PATH="/cuda")) == []
    root.stack({"cuda": {}})
    assert severities(root.audit(LD_LIBRARY_PATH="/cuda")) == [("missing-library", "error")]
    root.library("/cuda/libcublas.so.11")
    assert severities(root.audit(LD_LIBRARY_PATH="/cuda")) == []


@pytest.mark.parametrize(("cuda", "is_refused"), [("11.8", True), ("12.0", False)])
def test_paddle_must_open_the_cublas_of_its_own_cuda(root, cuda, is_refused):
    root.write(
        "paddlepaddle_gpu-2.6.2.dist-info/METADATA", "Name: paddlepaddle-gpu\nVersion: 2.6.2"
    )
    root.write("paddle/version/__init__.py", f"cuda_version     = '{cuda}'\n")
    root.library("paddle/base/libpaddle.so")
    root.library("/cuda/libcublas.so.12")
    (root.path / "cuda/libcublas.so").symlink_to("libcublas.so.12")
    found = severities(root.audit(LD_LIBRARY_PATH="/cuda"))
    assert (("cuda-mismatch", "error") in found) == is_refused


def test_a_module_for_another_cuda_counts_by_whether_its_package_has_others(root):
    root.module("ops/cuda11", "libcudart.so.11.0")
    assert severities(root.audit()) == [("missing-library", "error")]
    root.module("ops/cpu")
    assert severities(root.audit()) == [("missing-library", "note")]


def test_one_module_of_many_that_lacks_a_system_library_warns(root):
    for name in "abc":
        root.module(f"gui/{name}")
    root.module("gui/sound", "libpulse.so.0")
    assert severities(root.audit()) == [("missing-library", "warning")]
    root.module("gui/sound", "libpulse-1a2b3c4d.so.0")
    assert severities(root.audit()) == [("missing-library", "error")]


def test_python_code_may_load_a_library_first(root):
    root.library("own/lib/libcore.so")
    root.module("own/bindings", "libcore.so")
    root.write("own/__init__.py", "from . import bindings")
    assert severities(root.audit()) == [("missing-library", "error")]
    root.write("own/__init__.py", "ctypes.CDLL(here / 'lib/libcore.so')")
    assert severities(root.audit()) == []


def test_a_module_that_fails_only_after_the_framework_warns(root):
    with_torch(root)
    root.library("own/libc10.so", ["other"])
    root.library("own/libhelper.so", uses=["other"], needs=["libc10.so"], runpath="$ORIGIN")
    (finding,) = root.audit().findings
    assert finding.severity == "warning" and "only if torch is imported first" in finding.detail


def test_cann_is_checked_against_mindspores_own_list_and_its_links_only_warn(root):
    home = "/usr/local/Ascend/ascend-toolkit/latest"
    root.stack({"ascend": {}})
    root.write("mindspore-2.0.0.dist-info/METADATA")
    root.write(f"{home}/compiler/version.info", "Version=6.3.0.1.241\n")
    root.library(f"{home}/lib64/libgraph.so", needs=["libinner.so", "libascend_hal.so"])
    root.library(
        "mindspore/lib/plugin/libmindspore_ascend.so.1", needs=["libgraph.so", "libhccl.so"]
    )
    env = {"LD_LIBRARY_PATH": f"{home}/lib64:{home}/tools/aml/lib64"}
    assert severities(root.audit(**env)) == [
        ("missing-library", "warning"),
        ("missing-path-entry", "note"),
    ]
    root.write(
        "mindspore/run_check/_check_version.py", 'class AscendEnvChecker:\n self.version = ["1.84"]'
    )
    finding = root.audit(**env).findings[0]
    assert (finding.code, finding.severity, finding.fix) == (
        "cann-mismatch",
        "error",
        "install CANN 6.0.1",
    )


@pytest.mark.parametrize(
    ("layer", "is_found"),
    [
        ({"own/.wh.libx.so": ""}, False),
        ({".wh.own": ""}, False),
        ({"own/other": "", "own/.wh..wh..opq": ""}, False),
        ({"own": "a file now"}, False),
        ({"alias/.wh.libx.so": ""}, False),
        ({"own": None, "own/other": ""}, True),
        (
            {
                "moved/libx.so": ("hardlink", "own/libx.so"),
                "own/libx.so": ("symlink", "/moved/libx.so"),
            },
            True,
        ),
    ],
)
def test_a_later_layer_hides_or_keeps_a_library(root, layer, is_found):
    root.library("/own/libx.so")
    (root.path / "alias").symlink_to("own")
    root.module("user", "libx.so", runpath="/alias")
    assert codes(audit_image(root.image(make_tar(layer)))) == (
        [] if is_found else ["missing-library"]
    )


def test_only_a_new_layer_is_read(root):
    class Reads(Progress):
        count = 0

        def task(self, label, total=None):
            self.count += "layer" in label
            return super().task(label, total)

    root.write("marker", str(time.time_ns()))
    first, second = Reads(), Reads()
    audit_image(root.image(), progress=first)
    audit_image(root.image(make_tar({"new": str(time.time_ns())})), progress=second)
    assert (first.count, second.count) == (1, 1)


def test_links_that_loop_or_escape_never_reach_this_host(root, tmp_path):
    root.linker.library(tmp_path / "outside/libx.so")
    root.module("user", "libx.so", runpath="/a:/b")
    (root.path / "a").symlink_to(tmp_path / "outside")
    (root.path / "b").symlink_to(f"{'../' * 20}{tmp_path}/outside")
    (root.site / "loop").symlink_to("loop/again")
    assert codes(root.audit()) == ["missing-library", "bad-link", "bad-link"]
    escaping = make_tar({"../../libx.so": ""})
    assert codes(report("audit", root.image(escaping), status=2)) == ["bad-archive"]


def test_a_layer_that_is_not_the_one_named_is_refused(root):
    image = root.image(make_tar({"file": f"before{time.time_ns()}"}))
    layers = [tar_of(root.path), make_tar({"file": "after"})]
    with tarfile.open(image) as tar:
        members = {member.name: tar.extractfile(member).read() for member in tar}
    image.write_bytes(make_tar({**members, "1.tar": layers[1]}))
    with pytest.raises(BadInput, match="not the layer"):
        audit_image(image)


def test_damaged_binaries(root):
    for name in ("cut", "libspare"):
        path = root.module(name) if name == "cut" else root.library(f"{name}.so.1")
        path.write_bytes(path.read_bytes()[:2000])
    root.write(f"empty.{MODULE}")
    os.mkfifo(root.site / f"pipe.{MODULE}")
    expected = [("bad-binary", "error")] * 2 + [("bad-binary", "warning")]
    assert (
        severities(root.audit())
        == severities(audit_prefix(root.path / "opt/env", env={}))
        == expected
    )


def test_each_large_binary_is_read_as_itself(root):
    def large(name, mebibytes):
        filler = f"char filler[{mebibytes} << 20] = {{1}};"
        return root.module(name, f"lib{name}.so.1", source=filler)

    large("a", 20)
    large("b", 18)
    # A truncated copy of the first: its missing end must not be read from the reused scratch file.
    (root.site / f"c.{MODULE}").write_bytes((root.site / f"a.{MODULE}").read_bytes()[: 17 << 20])
    result = root.audit()
    assert sorted(code for code, _ in severities(result)) == [
        "bad-binary",
        *["missing-library"] * 2,
    ]
    messages = " ".join(finding.message for finding in result.findings)
    assert f"a.{MODULE} needs liba.so.1" in messages and f"b.{MODULE} needs libb.so.1" in messages


def test_bad_usage():
    Path("directory").mkdir()
    for arguments in ([], ["--prefix", "directory"], ["--prefix", "gone"], ["a", "--prefix", "b"]):
        assert codes(report("audit", *arguments, status=2)) == ["usage"]
    assert codes(
        report("audit", "paddle-2.6-cpu", env={"STACKBUILD_CACHE": "empty"}, status=2)
    ) == ["not-built"]
    image = write_image("image.tar", [make_tar({"a": ""})])
    assert codes(report("audit", image)) == ["no-python"]
    assert codes(report("audit", image, "--gpu", "MI300X", status=2)) == ["unknown-gpu"]


@pytest.fixture(scope="module")
def sample(linker):
    stub = linker.stub("liba.so", "f", versions={"A_1": ["f"]})
    options = {"versions": {"B_1": ["g"]}, "runpath": "/x", "source": fatbin([80], [80])}
    return linker.library(
        linker.directory / "sample.so", ["g"], ["f"], [stub], **options
    ).read_bytes()


@given(st.data())
def test_any_damage_to_a_library_reads_or_is_refused(sample, data):
    content = bytearray(sample[: data.draw(st.sampled_from([None, None, None, 3, 70, 700]))])
    # Most of the file is padding.
    places = [index for index in range(len(content)) if any(content[max(index - 7, 0) : index + 1])]
    edits = st.tuples(st.sampled_from(places), st.sampled_from([0, 1, 0x7F, 0xFF]))
    for index, value in data.draw(st.lists(edits, max_size=30)):
        content[index] = value
    try:
        elf = Elf(Window(bytes(content), len(content)))
        assert len(elf.binary().needed) + len(read_symbols(elf).defined) < len(content)
    except BadBinary as problem:
        assert str(problem)


@given(st.binary(max_size=200))
def test_any_cache_reads(data):
    assert len(read_cache(b"glibc-ld.so.cache1.1" + data, "x86_64")) <= len(data) // 24


def test_a_venv_whose_python_is_gone_fails(root):
    (root.path / "opt/env/bin/python3.11").unlink()
    (root.path / "opt/env/bin/python").symlink_to("/gone/python3.11")
    for result in (audit_prefix(root.path / "opt/env", env={}), root.audit()):
        assert severities(result) == [("no-python", "error")]
        assert "/gone/python3.11" in result.findings[0].message


def test_a_package_built_for_another_python(root):
    other = MODULE.replace("311", "310")
    for name in ("stale/core", "both/core", "faster/core"):
        root.library(f"{name}.{other}")
    root.module("both/core")
    root.write("faster/core.py")
    root.write("/opt/env/pyvenv.cfg", "home = /opt/env/bin")
    root.write("/opt/env/lib/python3.10/site-packages/old-1.dist-info/METADATA")
    result = root.audit()
    assert severities(result) == [("wrong-python", "error"), ("wrong-python", "warning")]
    assert result.findings[0].message == "stale was built for a Python version other than 3.11"


@pytest.mark.parametrize("place", ["/extra", "/linked", f"/root/.local/{SITE}"])
def test_modules_outside_site_packages(root, place):
    root.module(f"{place}/m", "libf.so")
    (root.site / "package").symlink_to("../../../../../linked")
    assert severities(root.audit(PYTHONPATH="/extra")) == [("missing-library", "error")]
    env = {"PYTHONPATH": f"{root.path}/extra", "HOME": f"{root.path}/root"}
    assert severities(audit_prefix(root.path / "opt/env", env=env)) == [
        ("missing-library", "error")
    ]


def test_gpu_code_outside_site_packages(root):
    root.library("/opt/env/lib/libkernels.so", source=fatbin([80]))
    root.module("m", "libkernels.so", runpath="/opt/env/lib")
    assert severities(root.audit(["A100"])) == []
    assert severities(root.audit(["H100"])) == [("no-gpu-code", "error")]


def test_the_fix_names_a_broken_link_a_bundled_library_and_a_preload(root):
    root.module("a", "libf.so", runpath="$ORIGIN")
    (root.site / "libf.so").symlink_to("libf.so.1")
    root.module("b", "libjpeg-0123abcd.so.62")
    findings = audit_image(root.image(LD_PRELOAD="/nope.so"), python="python3.11").findings
    text = "\n".join(f"{one.message} {one.fix}" for one in findings)
    for part in ("is a link to libf.so.1", "reinstall that package", "LD_PRELOAD names"):
        assert part in text


def test_a_layout_with_two_tags_an_absent_platform_and_then_a_truncated_layer(root):
    blobs = Path("layout/blobs/sha256")
    blobs.mkdir(parents=True)

    def put(content):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        (blobs / sha256(content)).write_bytes(content)
        return {"digest": f"sha256:{sha256(content)}", "size": len(content)}

    layer = put(tar_of(root.path))
    config = {"architecture": host_platform().arch, "rootfs": {"diff_ids": [layer["digest"]]}}
    manifest = put({"config": put(config), "layers": [layer]})
    listed = [manifest, manifest, {"digest": "sha256:" + "0" * 64}]
    Path("layout/index.json").write_text(json.dumps({"manifests": listed}))
    assert severities(audit_image("layout")) == []
    os.truncate(blobs / layer["digest"][7:], 100)
    with pytest.raises(BadInput, match="does not have the size"):
        audit_image("layout")
