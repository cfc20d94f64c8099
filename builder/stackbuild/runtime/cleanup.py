"""Removes what a container engine holds for this process, even if this process is killed."""

from __future__ import annotations

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

# The input ends when this process does. The command is repeated, since the engine may still be
# creating what it is to remove.
_WATCHDOG = 'read -r _; for pause in 0 1 3 10; do sleep "$pause"; "$@"; done'


@contextmanager
def cleaned_up_by(*argv: str) -> Iterator[None]:
    """Run the command `argv` when the block ends, or when this process dies inside it."""
    nowhere = subprocess.DEVNULL
    # In a session of its own, the watchdog gets no signal that is meant for this process's group.
    with subprocess.Popen(
        ["/bin/sh", "-c", _WATCHDOG, "stackbuild-cleanup", *argv],
        stdin=subprocess.PIPE,
        stdout=nowhere,
        stderr=nowhere,
        start_new_session=True,
    ) as watchdog:
        try:
            yield
        finally:
            subprocess.run(argv, stdin=nowhere, stdout=nowhere, stderr=nowhere)
            watchdog.kill()
