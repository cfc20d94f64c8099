"""Makes small real libraries with the host's compiler and linker, and images that hold them."""

import gzip
import io
import json
import os
import re
import subprocess
import tarfile
from pathlib import Path

from stackbuild.platforms import host_platform
from tests.support.archives import make_tar, sha256

MACHINE = host_platform().machine
MODULE = f"cpython-311-{MACHINE}-linux-gnu.so"
SITE = "lib/python3.11/site-packages"

# A mock Python: it opens each argument as Python opens a module, and lists the loaded libraries.
_INTERPRETER = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
static int show(struct dl_phdr_info *info, size_t size, void *data) {
  puts(info->dlpi_name);
  return 0;
}
int main(int count, char **paths) {
  for (int n = 1; n < count; n++) if (!dlopen(paths[n], RTLD_NOW)) { puts(dlerror()); return 1; }
  return dl_iterate_phdr(show, 0);
}
"""


class Linker:
    def __init__(self, directory):
        self.directory = directory

    def _compiled(self, source, *options):
        path = self.directory / sha256(f"{source}{options}".encode())[:16]
        if not path.exists():
            argv = ["gcc", "-fPIC", "-x", "c", "-", *options, "-o", path]
            subprocess.run(argv, input=source.encode(), check=True)
        return path

    def interpreter(self, path, *options):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        os.link(self._compiled(_INTERPRETER, "-ldl", *options), path)

    def library(
        self,
        path,
        defines=(),
        uses=(),
        needs=(),
        *,
        soname=None,
        rpath=None,
        runpath=None,
        versions=None,
        source="",
    ):
        """Link a shared library against the paths `needs`. `versions` maps versions to symbols."""
        path = Path(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        sources = [source, *(f"void {name}(void) {{}}" for name in defines)]
        sources += [
            f"void {name}(void); static __attribute__((used)) void use(void) {{ {name}(); }}"
            for name in uses
        ]
        argv = ["ld", "-shared", "-o", path, *(self._compiled(text, "-c") for text in sources)]
        if soname != "":
            argv += ["-soname", path.name if soname is None else soname]
        if rpath:
            argv += ["--disable-new-dtags", "-rpath", rpath]
        if runpath:
            argv += ["--enable-new-dtags", "-rpath", runpath]
        if versions:
            script = "".join(
                f"{name} {{ {''.join(f'{s};' for s in of)} }};" for name, of in versions.items()
            )
            (self.directory / "versions").write_text(script)
            argv += ["--version-script", self.directory / "versions"]
        subprocess.run([*argv, "--no-as-needed", *needs], check=True, capture_output=True)
        return path

    def stub(self, name, *defines, **options):
        """Return a library to link against, which is not installed in any environment."""
        directory = sha256(f"{defines}{options}".encode())[:16]
        path = self.directory / "stubs" / directory / name
        return path if path.exists() else self.library(path, defines, **options)

    def system(self, root):
        """Put the host's loader and libc at their usual paths under `root`."""
        listing = subprocess.check_output(["ldd", self._compiled(_INTERPRETER, "-ldl")], text=True)
        for path in re.findall(r"(/\S+) \(0x", listing):
            kept = self.directory / Path(path).name
            if not kept.exists():
                kept.write_bytes(Path(path).read_bytes())
                kept.chmod(0o755)
            (root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
            os.link(kept, root / path[1:])


def for_other_processor(path):
    content = bytearray(Path(path).read_bytes())
    content[18] = 183 if MACHINE == "x86_64" else 62
    Path(path).write_bytes(content)


def tar_of(root):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        tar.add(root, ".")
    return buffer.getvalue()


def native_history(layers):
    """Return the history that releases 0.1 to 0.3 gave a native build with that many layers."""
    titles = [*["packages"] * (layers - 1), "stack, lock and smoke tests"]
    return [{"created_by": title} for title in titles]


def write_image(path, layers, env=(), labels=None):
    """Write an image archive as `docker save` does. Each layer is a tar's bytes."""
    config = {
        "architecture": host_platform().arch,
        "config": {
            "Env": [f"{name}={value}" for name, value in dict(env).items()],
            "Labels": labels,
        },
        "rootfs": {"diff_ids": [f"sha256:{sha256(layer)}" for layer in layers]},
    }
    if "stackbuild.build-id" in (labels or {}):
        config["history"] = native_history(len(layers))
    names = [f"{index}.tar" for index in range(len(layers))]
    members = {
        "manifest.json": json.dumps([{"Config": "config", "Layers": names}]),
        "config": json.dumps(config),
    }
    members |= {name: gzip.compress(layer, 0) for name, layer in zip(names, layers, strict=True)}
    Path(path).write_bytes(make_tar(members))
    return Path(path)
