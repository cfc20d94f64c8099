"""Mutates generated inputs from a random seed, for each parser that we wrote."""

import gzip
import hashlib
import io
import json
import lzma
import random
import re
import struct
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from stackbuild import resources
from stackbuild.api import StackbuildError, explain_logs
from stackbuild.archive_errors import reading
from stackbuild.audit.elf import Elf
from stackbuild.audit.gpu_code import gpu_code
from stackbuild.audit.symbols import read_symbols
from stackbuild.audit.window import BadBinary, Window
from stackbuild.bundle import format as bundle_format
from stackbuild.bundle.reader import open_bundle
from stackbuild.host.ld_cache import read_cache
from stackbuild.lockfile.model import parse_lock
from stackbuild.net.http import FetchFailed
from stackbuild.oci.vetting import layer_entries
from stackbuild.resolve.debian import version
from stackbuild.resolve.debian.index import index_of
from stackbuild.resolve.debian.packages import PackageIndex, Relation, parse_fields
from stackbuild.resolve.debian.solver import Unsolvable, solve, stages
from stackbuild.settings import Settings
from stackbuild.workspace import open_workspace
from tests.support.archives import make_tar, sha256
from tests.support.linker import Linker
from tests.support.logs import FAILURES, USUAL_WARNINGS

NUMBERS = (0, 1, 2, 8, 16, 56, 0x7F, 0xFFFF, 2**31 - 1, 2**31, 2**32 - 1, 2**63, 2**64 - 1)
WORDS = (
    *(b"", b"-1", b"0", b"..", b"/", b"\0", b"\n", b"\n\n", b"\xff", b"(", b":", b"|", b"~", b"*"),
    *(b"9" * 5000, b"9" * 30, b"a" * 5000, b"1." * 3000, b" " * 5000, b"[" * 3000, b"\\ud800"),
    *("²".encode(), "٣".encode(), b"1e999", b"\x1b[0m"),
)
VALUES = (None, True, -1, 1.5, 10**30, "", "..", "/a", "a\0", "\ud800", "é" * 300, [], {}, [[]])


def mutated_binary(content, rng):
    data = bytearray(content)
    # Most of a small library is padding.
    places = [match.start() for match in re.finditer(rb"[^\0]", content)]
    for _ in range(rng.randint(1, 6)):
        width = rng.choice((1, 2, 4, 8))
        at = rng.choice(places) // width * width
        number = rng.choice((*NUMBERS, len(data), rng.randrange(len(data)), at))
        data[at : at + width] = (number % 256**width).to_bytes(width, "little")
    return bytes(data[: rng.randrange(len(data))] if rng.random() < 0.05 else data)


def mutated_text(content, rng):
    tokens = re.findall(rb"[A-Za-z]+|[0-9]+|.", content, re.DOTALL)
    for _ in range(rng.randint(1, 4)):
        at, other = rng.randrange(len(tokens)), rng.randrange(len(tokens))
        tokens[at] = rng.choice(
            (
                rng.choice(WORDS),
                tokens[at] + rng.choice(WORDS),
                b"".join(tokens[other : other + 12])[:500] * rng.choice((1, 1, 200)),
            )
        )
    return b"".join(tokens)


def mutated_json(content, rng):
    if rng.random() < 0.3:
        return mutated_text(content, rng)
    node = data = json.loads(content)
    while True:
        key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
        if not (node[key] and isinstance(node[key], dict | list) and rng.random() < 0.85):
            break
        node = node[key]
    old = node.pop(key)
    if isinstance(node, list):
        node.append(rng.choice(VALUES))
    elif (how := rng.random()) < 0.6:
        node[key] = rng.choice(VALUES)
    elif how < 0.85:
        node[key + rng.choice([value for value in VALUES if isinstance(value, str)])] = old
    return json.dumps(data).encode()


def mutated_tar(content, rng):
    """Mutate a tar and fix its checksums, or no input would get past the first header."""
    data = bytearray(rng.choice((mutated_binary, mutated_text))(content, rng))
    for at in range(0, len(data) - 511, 512):
        if data[at + 257 : at + 262] == b"ustar":
            data[at + 148 : at + 156] = b" " * 8
            data[at + 148 : at + 155] = b"%06o\0" % sum(data[at : at + 512])
    return bytes(data)


def mutated_log(content, rng):
    text = mutated_text(content, rng)
    if (how := rng.random()) < 0.1:
        return mutated_binary(gzip.compress(text, mtime=0), rng)
    return text.decode(errors="replace").encode("utf-16") if how < 0.15 else text


def fatbin():
    entries = b"".join(
        struct.pack("<H2xIQ12xI8xQ", kind, 48, 8, number, 0) + bytes(8)
        for kind, number in ((1, 90), (2, 80), (2, 90))
    )
    return (struct.pack("<I2xHQ", 0xBA55ED50, 16, len(entries)) + entries + bytes(8)) * 2


def libraries():
    linker = Linker(Path.cwd())
    code = ",".join(map(str, fatbin()))
    source = f'__attribute__((section(".nv_fatbin"))) const char code[] = {{{code}}};'
    lower = linker.library("libnccl.so.2", ["f"], versions={"V1": ["f"]}, source=source)
    upper = linker.library("upper.so", ["g"], ["f"], [lower], runpath="$ORIGIN")
    linker.interpreter("program")
    return [path.read_bytes() for path in (lower, upper, Path("program"))]


def read_elf(content):
    with suppress(BadBinary):
        Elf(Window(content, len(content))).binary()
    with suppress(BadBinary):
        read_symbols(Elf(Window(content, len(content))))


LD_CACHE = (
    b"glibc-ld.so.cache1.1\1".ljust(48, b"\0")
    + struct.pack("<iII4xQ", 0x303, 72, 74, 0)
    + b"a\0/a\0"
)
PACKAGES = "\n".join(
    f"Package: {name}\nVersion: 1:2.{n}~rc1-3\n{more}\nFilename: pool/{name}.deb\n"
    f"SHA256: {'a' * 64}\nSize: 10\n"
    for n, (name, more) in enumerate(
        (
            ("a", "Depends: b (>= 1:2.0), v | c:any\nPre-Depends: c (<< 2:1)"),
            ("b", "Provides: v (= 1), w\nEssential: yes"),
            ("b", "Breaks: a (<< 1:3)"),
            ("c", "Conflicts: w (>> 4)\nDescription: c\n more"),
        )
    )
).encode()
RELEASE = b"Date: Sat, 10 Feb 2024 11:07:25 UTC\nValid-Until: Sat, 17 Feb 2024 11:07:25 +0000\n"


def read_packages(content):
    index = PackageIndex()
    index.add(content.decode(errors="replace"), "debian")
    with suppress(Unsolvable):
        chosen = solve(index, [Relation("a")], {})
        stages(index, chosen, index.essential)
        for package in chosen.values():
            package.locked()


def read_release(content):
    """Parse either part of an index: its Release file, or its compressed package list."""
    is_list = content[:1] == b"\xfd"
    fields = parse_fields((RELEASE if is_list else content).decode(errors="replace"))
    with suppress(FetchFailed):
        index_of("InRelease", fields, [content] if is_list else [])


def compare_versions(content):
    left, _, right = content.decode(errors="replace").partition(" ")
    assert version.compare(left, right) == -version.compare(right, left)
    assert version.compare(left, left) == 0


def locks():
    def shortened(value):
        if isinstance(value, dict):
            return {key: shortened(item) for key, item in value.items()}
        if isinstance(value, list) and len(value) > 3 and isinstance(value[0], dict):
            return [
                item
                for item in value
                if re.match("libc6|pip|torch|paddle|python$|.*fakeroot", item["name"])
            ]
        return value

    paths = sorted(resources.STACKS.glob("*.lock"))
    return [json.dumps(shortened(json.loads(path.read_bytes()))).encode() for path in paths]


def read_lock(content):
    lock = parse_lock(content, "a.lock")
    assert parse_lock(lock.as_bytes(), "a.lock").platforms == lock.platforms
    assert all(part.files and part.wheel_versions for part in lock.platforms.values())


BUNDLED = {
    "stack.yaml": b"python: '3.9'\nframework: {name: mindspore, version: 2.0.0}\n",
    "stack.lock": b"{}",
    "inputs/files-0/a": b"a",
    f"blobs/{sha256(b'b')}": b"b",
}
MANIFEST = {
    "format": 1,
    "stackbuild": "0.1.0",
    "platforms": {"linux/amd64": "0" * 64},
    "members": {name: f"sha256:{sha256(content)}" for name, content in BUNDLED.items()},
}


def read_bundle(manifest):
    own = {
        bundle_format.MANIFEST: manifest,
        bundle_format.MANIFEST_HASH: hashlib.sha256(manifest).hexdigest() + "\n",
    }
    Path("a.bundle").write_bytes(make_tar(own | BUNDLED))
    with open_workspace(Settings(cache=Path("cache")), offline=True) as workspace:
        assert open_bundle(workspace, "a.bundle")


def read_layer(content):
    with reading("the layer"):
        for entry in layer_entries(iter([content]), len(content)):
            entry.read()


def logs():
    return [
        f"{USUAL_WARNINGS}{text}\n".encode()[cut:]
        for texts in FAILURES.values()
        for text in texts
        for cut in (0, len(USUAL_WARNINGS.encode()))
    ]


@dataclass(frozen=True)
class Target:
    """A parser to fuzz. `seeds` and `read` may write in the current directory."""

    seeds: Callable[[], list[bytes]]
    mutate: Callable[[bytes, random.Random], bytes]
    read: Callable[[bytes], object]

    def inputs(self, seed):
        rng, seeds = random.Random(seed), self.seeds()
        while True:
            yield self.mutate(rng.choice(seeds), rng)

    def check(self, content):
        with suppress(StackbuildError):
            self.read(content)


TARGETS = {
    "elf": Target(libraries, mutated_binary, read_elf),
    "gpu-code": Target(
        lambda: [fatbin()],
        mutated_binary,
        lambda data: gpu_code(Window(data, len(data)), (0, 2**40)),
    ),
    "ld-cache": Target(lambda: [LD_CACHE], mutated_binary, lambda data: read_cache(data, "x86_64")),
    "debian-packages": Target(lambda: [PACKAGES], mutated_text, read_packages),
    "debian-release": Target(
        lambda: [RELEASE, lzma.compress(PACKAGES, preset=0)], mutated_text, read_release
    ),
    "debian-versions": Target(lambda: [b"1:2.30~rc1-3+b1 2.4a-1"], mutated_text, compare_versions),
    "locks": Target(locks, mutated_json, read_lock),
    "bundles": Target(lambda: [json.dumps(MANIFEST).encode()], mutated_json, read_bundle),
    "layers": Target(
        lambda: [make_tar({"a": None, "a/" + "é" * 99: "x", "b": ("symlink", "c" * 200), "d": ""})],
        mutated_tar,
        read_layer,
    ),
    "logs": Target(logs, mutated_log, lambda data: explain_logs(io.BytesIO(data))),
}
