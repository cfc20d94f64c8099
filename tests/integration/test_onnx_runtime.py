"""The `onnxruntime` check with the real wheels, with no GPU."""

import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from stackbuild import resources
from stackbuild.platforms import AMD64, host_platform
from tests.support import hosts
from tests.support.commands import run

pytestmark = [
    pytest.mark.heavy,
    pytest.mark.skipif(host_platform() != AMD64, reason="onnxruntime-gpu is for amd64"),
]


@pytest.mark.parametrize(
    ("wheel", "device", "status", "text"),
    [
        ("onnxruntime==1.17.3 numpy<2", "cpu", 0, "on CPUExecutionProvider agrees"),
        ("onnxruntime==1.32.0", "cuda", 0, "this build has no provider for cuda"),
        ("onnxruntime-gpu==1.32.0", "cuda", 1, "ONNX Runtime fell back to the CPU"),
    ],
)
def test_a_session_runs_where_it_was_asked_to(linker, wheel, device, status, text):
    install = ("pip", "install", "--native-tls", f"--python={sys.executable}", "--target=.")
    run(find_uv_bin(), *install, *wheel.split())
    driver = linker.library("driver/libcuda.so.1", source=hosts.DRIVER).parent.absolute()
    Path("build.json").write_text('{"platform": "here", "framework": "none", "device": "cpu"}')
    Path("stack.lock").write_text('{"platforms": {"here": {}}}')
    options = ("--records=.", "--check=onnxruntime", f"--device={device}")
    env = {"PYTHONPATH": str(Path.cwd()), "LD_LIBRARY_PATH": str(driver)}
    result = run(sys.executable, resources.SMOKE_TESTS, *options, env=env, status=status)
    assert text in result.stdout
