"""Measures how time and memory grow with the input, at a typical size and at ten times that.

Usage: python -m benchmarks.scale [CASE...]   (it needs about 12 GB in the temporary directory)
"""

import random
import sys
import tempfile
import zipfile
from pathlib import Path

from benchmarks.measuring import MIB, STACKBUILD, measure
from stackbuild.platforms import host_platform
from tests.support.archives import make_wheel
from tests.support.commands import write_stack


def write_wheel(directory, name, version, files=None, **options):
    filename, content = make_wheel(name, version, files, **options)
    (directory / filename).write_bytes(content)
    return filename


def stack_with(directory, wheels, name="stack", **keys):
    """Write a stack with real Debian and Python, and an empty wheel as the framework."""
    tag = f"cp39-cp39-manylinux1_{host_platform().machine}"
    packages = {"pip": [write_wheel(directory, "mindspore", "2.0.0", tag=tag), *wheels]}
    return write_stack(
        directory / f"{name}.yaml", security_updates=False, packages=packages, **keys
    )


def modules(package, count):
    return {
        f"{package}/p{n // 100}/m{n}.py": f"def f(x):\n    return x + {n}\n" for n in range(count)
    }


def packages(directory, count):
    names = (f"p{count}x{number}" for number in range(count))
    return [
        stack_with(
            directory, [write_wheel(directory, name, "1", modules(name, 20)) for name in names]
        )
    ]


def files(directory, count):
    return [
        stack_with(directory, [write_wheel(directory, "many", str(count), modules("many", count))])
    ]


def one_file(directory, mebibytes):
    wheel, rng = write_wheel(directory, "large", str(mebibytes)), random.Random(1)
    with (
        zipfile.ZipFile(directory / wheel, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("large/weights.bin", "w", force_zip64=True) as stream,
    ):
        for _ in range(mebibytes):
            stream.write(rng.randbytes(MIB // 16).ljust(MIB, b"\0"))
    return [stack_with(directory, [wheel])]


def stacks(directory, count):
    measure(STACKBUILD, "lock", stack_with(directory, []))
    paths = [stack_with(directory, [], f"s{count}-{n}", env={"N": str(n)}) for n in range(count)]
    for path in paths:
        path.with_suffix(".lock").write_bytes((directory / "stack.lock").read_bytes())
    return paths


CASES = {
    "packages": (packages, 50),
    "files": (files, 20_000),
    "MiB": (one_file, 830),
    "stacks": (stacks, 10),
}


def main():
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        env = {"STACKBUILD_CACHE": directory / "cache"}
        measure(STACKBUILD, "build", stack_with(directory, []), env=env)
        for case in sys.argv[1:] or CASES:
            make, usual = CASES[case]
            for size in (usual, 10 * usual):
                paths = make(directory, size)
                locking = measure(STACKBUILD, "lock", paths[0], env=env)
                built = measure(STACKBUILD, "build", *paths, "--locked", env=env)
                memory = max(locking.memory, built.memory) / MIB
                figures = f"lock {locking.seconds:5.1f} s, build {built.seconds:5.1f} s"
                print(f"{size:7} {case:10}{figures}, {memory:4.0f} MiB", flush=True)


if __name__ == "__main__":
    main()
