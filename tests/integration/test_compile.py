"""`compile: true` in real images, with Debian's real compiler."""

import os
from pathlib import Path

import pytest

from tests.support.archives import make_wheel
from tests.support.commands import codes, report, stackbuild, write_stack
from tests.support.small_stack import write_stack_like

# Triton builds its driver module in the same way: with gcc, against Python.h.
BUILD_A_MODULE = """
import subprocess, sysconfig
open("/tmp/a.c", "w").write("#include <Python.h>\\nint answer(void) { return 42; }")
include = "-I" + sysconfig.get_paths()["include"]
for compiler in ("gcc", "g++"):
    subprocess.run([compiler, "/tmp/a.c", "-shared", "-fPIC", include, "-o/tmp/a.so"], check=True)
"""


def test_build_notes_the_missing_compiler_and_the_fix_works(small):
    name, content = make_wheel("torch", "2.7.1", {"torch/__init__.py": ""})
    Path(name).write_bytes(content)
    keys = {"pip": [name], "framework": {"name": "torch", "version": "2.7.1"}, "bytecode": False}
    assert "no-compiler" in codes(report("build", write_stack_like(small, **keys), "--no-audit"))

    stack = write_stack_like(small, compile=True, **keys)
    assert "no-compiler" not in codes(report("build", stack, "--no-audit"))
    stackbuild("run", stack, "--", "python", "-c", BUILD_A_MODULE)


@pytest.mark.heavy
def test_torch_compiles_on_the_cpu():
    """STACKBUILD_TEST_TORCH_WHEEL may name a CPU wheel of 2.13.0, to avoid the CUDA libraries."""
    wheel = os.environ.get("STACKBUILD_TEST_TORCH_WHEEL")
    if wheel:
        Path(Path(wheel).name).symlink_to(wheel)
    stack = write_stack(
        python="3.11",
        framework={"name": "torch", "version": "2.13.0"},
        packages={"pip": [Path(wheel).name] if wheel else []},
        security_updates=False,
        bytecode=False,
        compile=True,
    )
    report("build", stack)
    arithmetic, compiled = report("test", stack, "--check=float32", "--check=compile")["checks"]
    assert "fused attention agree" in arithmetic["summary"]
    assert "compiled by torch.compile" in compiled["summary"]

    for setting in ("CXX=/absent", "TORCHDYNAMO_DISABLE=1"):
        command = ("env", setting, "stackbuild-smoke", "--check=compile")
        assert "failed  compile" in stackbuild("run", stack, "--", *command, status=1).stdout
