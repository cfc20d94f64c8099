"""Compiles sources from stdin to .pyc files on stdout, under an image's Python (3.7 or later).

Each stream is a series of frames (an 8-byte length, then the bytes): a path, then its content.
It imports only built-in modules, because the standard library has no bytecode yet.
"""

from __future__ import annotations

import _imp
import marshal
import sys
from _frozen_importlib_external import MAGIC_NUMBER

CHECKED_HASH = (3).to_bytes(4, "little")
# Marshals to a run of "S" bytes, and takes no slot among the references.
MARKER = [StopIteration] * 16
FROZENSET, FLAG_REF = ord(">"), 0x80
Code = type((lambda: None).__code__)


def is_hashed_by_address(value: object) -> bool:
    if isinstance(value, (tuple, frozenset)):
        return any(map(is_hashed_by_address, value))
    return value is None or value is Ellipsis or value != value


def with_sets_in_order(value: object) -> object:
    """Replace the constant sets that marshal would write in a random order.

    Before 3.11, marshal writes `{None, 1}` in an order that follows None's random address.
    Such a set becomes a sorted, marked list here, and `restore_sets` retypes it in the output.
    """
    if isinstance(value, frozenset) and is_hashed_by_address(value):
        return MARKER + sorted(value, key=repr)
    if isinstance(value, Code):
        constants = tuple(map(with_sets_in_order, value.co_consts))
        if any(new is not value.co_consts[index] for index, new in enumerate(constants)):
            # Python 3.7 has no replace(), so there such a module stays uncompiled.
            return value.replace(co_consts=constants)
    return value


def restore_sets(data: bytes) -> bytes:
    """Turn each marked list in marshalled `data` back into a frozenset."""
    head, *rest = data.split(b"S" * len(MARKER))
    output = bytearray(head)
    for part in rest:
        length = int.from_bytes(output[-4:], "little") - len(MARKER)
        output[-5:] = bytes([FROZENSET | output[-5] & FLAG_REF]) + length.to_bytes(4, "little")
        output += part
    return bytes(output)


def compiled(path: str, source: bytes) -> bytes:
    """Return the content of a reproducible, hash-checked .pyc file for `source`."""
    code = compile(source, "/" + path, "exec", dont_inherit=True)
    ordered = with_sets_in_order(code) if sys.version_info < (3, 11) else code
    body = marshal.dumps(ordered)  # type: ignore[arg-type]
    if ordered is not code:
        body = restore_sets(body)
        if marshal.loads(body) != code:
            raise ValueError("a constant looks like the marker")
    source_hash = _imp.source_hash(int.from_bytes(MAGIC_NUMBER, "little"), source)
    return MAGIC_NUMBER + CHECKED_HASH + source_hash + body


def read_frame() -> bytes:
    return sys.stdin.buffer.read(int.from_bytes(sys.stdin.buffer.read(8), "little"))


def main() -> None:
    for path in iter(read_frame, b""):
        source = read_frame()
        try:
            result = compiled(path.decode("utf-8", "surrogateescape"), source)
        except MemoryError:
            raise
        except Exception:
            # Packages also contain templates and Python 2 code. pip skips those too.
            continue
        for part in (path, result):
            sys.stdout.buffer.write(len(part).to_bytes(8, "little") + part)
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
