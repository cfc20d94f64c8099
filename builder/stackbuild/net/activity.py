"""Measures what a program and its children do: their traffic, file access and CPU time."""

from __future__ import annotations

import os
import socket
import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

# From the manual pages sock_diag(7) and netlink(7).
_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _DUMP_REQUEST, _DONE = 4, 20, 0x301, 3
_INET_DIAG_INFO, _ALL_STATES = 2, 0xFFFFFFFF
_HEADER = struct.Struct("=IHHII")
_REQUEST = struct.Struct("=BBBxI48x")
# struct inet_diag_msg ends with the socket's inode.
_SOCKET = struct.Struct("=68xI")
_ATTRIBUTE = struct.Struct("=HH")
# tcpi_bytes_received in struct tcp_info.
_RECEIVED = struct.Struct("=128xQ")


@dataclass(frozen=True)
class Change:
    """What a program has done in some time."""

    # The bytes that it received, read or wrote.
    amount: int
    cpu_seconds: float


class Activity:
    """Follows the processes of one session."""

    def __init__(self, session: int) -> None:
        self._session = session
        self._counters: dict[tuple[str, str], int] = {}

    def since_last_call(self) -> Change | None:
        """Return what the processes have done, or None if this host does not show it."""
        try:
            received = _received_by_socket()
        except (OSError, struct.error):
            return None
        amount = ticks = 0
        is_shown = False
        for process, cpu_ticks in self._processes():
            with suppress(OSError):
                # The first two counters are for read() and write(). They do not include recv().
                words = (process / "io").read_text().split()
                amount += self._growth("io", process.name, int(words[1]) + int(words[3]))
                ticks += self._growth("cpu", process.name, cpu_ticks)
                for name in _open_files(process) & received.keys():
                    amount += self._growth("socket", name, received[name])
                is_shown = True
        return Change(amount, ticks / os.sysconf("SC_CLK_TCK")) if is_shown else None

    def _growth(self, kind: str, name: str, value: int) -> int:
        before, self._counters[kind, name] = self._counters.get((kind, name), 0), value
        return max(value - before, 0)

    def _processes(self) -> Iterator[tuple[Path, int]]:
        """Yield each process's directory in /proc, and its CPU time in clock ticks."""
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if os.getsid(int(process.name)) == self._session:
                    fields = (process / "stat").read_bytes().rpartition(b")")[2].split()
                    yield process, int(fields[11]) + int(fields[12])


def _open_files(process: Path) -> set[str]:
    names = set()
    for descriptor in (process / "fd").iterdir():
        with suppress(FileNotFoundError):
            names.add(os.readlink(descriptor))
    return names


def _received_by_socket() -> dict[str, int]:
    """Return the bytes that each TCP socket has received, by the name that /proc gives it."""
    received = {}
    for message in _socket_messages():
        (inode,), offset = _SOCKET.unpack_from(message), _SOCKET.size
        while offset < len(message):
            length, kind = _ATTRIBUTE.unpack_from(message, offset)
            if kind == _INET_DIAG_INFO:
                (amount,) = _RECEIVED.unpack_from(message, offset + _ATTRIBUTE.size)
                received[f"socket:[{inode}]"] = amount
            offset += _aligned(length)
    return received


def _socket_messages() -> Iterator[bytes]:
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_SOCK_DIAG) as kernel:
        for family in (socket.AF_INET, socket.AF_INET6):
            size, wanted = _HEADER.size + _REQUEST.size, 1 << (_INET_DIAG_INFO - 1)
            header = _HEADER.pack(size, _SOCK_DIAG_BY_FAMILY, _DUMP_REQUEST, 0, 0)
            kernel.send(header + _REQUEST.pack(family, socket.IPPROTO_TCP, wanted, _ALL_STATES))
            yield from _answers(kernel)


def _answers(kernel: socket.socket) -> Iterator[bytes]:
    while True:
        data, offset = kernel.recv(1 << 16), 0
        while offset < len(data):
            length, kind, *_ = _HEADER.unpack_from(data, offset)
            message = data[offset + _HEADER.size : offset + length]
            # The last message has an error number, which may be zero.
            if kind == _DONE and not any(message):
                return
            if kind != _SOCK_DIAG_BY_FAMILY:
                raise OSError("the kernel does not list TCP sockets")
            yield message
            offset += _aligned(length)


def _aligned(length: int) -> int:
    return (length + 3) & ~3
