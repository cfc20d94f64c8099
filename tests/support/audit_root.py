"""Makes small images with real libraries, for the audit's tests."""

import json

from stackbuild import resources
from stackbuild.api import audit_image
from stackbuild.platforms import host_platform
from tests.support.linker import MODULE, SITE, tar_of, write_image


class Root:
    """An image's files, with Python at /opt/env."""

    def __init__(self, linker, path):
        self.linker, self.path = linker, path
        self.site = path / "opt/env" / SITE
        self.site.mkdir(parents=True)
        linker.interpreter(path / "opt/env/bin/python3.11")
        linker.system(path)

    def write(self, path, text=""):
        path = self.path / path[1:] if path.startswith("/") else self.site / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def library(self, path, defines=(), uses=(), needs=(), **options):
        """Link a library at `path`. Each of `needs` is a library's name or the path of a stub."""
        path = self.path / path[1:] if path.startswith("/") else self.site / path
        stubs = [self.linker.stub(one, *uses) if isinstance(one, str) else one for one in needs]
        return self.linker.library(path, defines, uses, stubs, **options)

    def module(self, name, *needs, **options):
        return self.library(f"{name}.{MODULE}", needs=needs, **options)

    def image(self, *more_layers, **env):
        return write_image(
            "image.tar", [tar_of(self.path), *more_layers], {"PATH": "/opt/env/bin", **env}
        )

    def audit(self, gpus=(), **env):
        return audit_image(self.image(**env), gpus=gpus)

    def stack(self, stack, cuda=None):
        """Write the records of an image that stackbuild made, with this CUDA in its lock."""
        lock = json.loads((resources.STACKS / "mindspore-2.0-cpu.lock").read_text())
        platform = str(host_platform())
        if cuda:
            lock["platforms"][platform]["cuda"] = {"version": "12.6", "providers": {}, **cuda}
        device = next((name for name in ("ascend", "cuda") if name in stack), "cpu")
        build = {"build_id": "0", "stackbuild": "0.3.0", "platform": platform, "device": device}
        for name, data in {"stack.yaml": stack, "stack.lock": lock, "build.json": build}.items():
            self.write(f"/etc/stackbuild/{name}", json.dumps(data))


def fatbin(machine_code=(), ptx=()):
    """Return C source for a fatbin section like nvcc's, with empty entries."""
    entries = [(2, n) for n in machine_code] + [(1, n) for n in ptx]
    words = [0xBA55ED50, 16 << 16 | 1, 64 * len(entries), 0]
    for kind, number in entries:
        words += [kind, 64, 0, 0, 0, 0, 0, number, *[0] * 8]
    return f'unsigned code[] __attribute__((section(".nv_fatbin"))) = {{{str(words)[1:-1]}}};'


def with_torch(root, *needs):
    root.write("torch/__init__.py", "import ctypes")
    root.library("torch/lib/libc10.so", ["_ZN3c103newEv"])
    root.library(
        "torch/lib/libtorch_cuda.so", needs=["libc10.so", *needs], source=fatbin([80, 80, 90])
    )
    root.module("torch/_C", "libtorch_cuda.so", rpath="$ORIGIN/lib:$ORIGIN/../nvidia/cudnn/lib")
