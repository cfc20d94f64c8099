"""Gives Python a temporary directory, a home and a user name if the container lacks them.

A .pth file imports this whenever the image's Python starts. Under a read-only root, or a uid that
has no account, frameworks otherwise fail as soon as they look for a place for their caches.
"""

import os
import pwd

_SHARED_MEMORY = "/dev/shm"
_FILES_OF_A_NEW_HOME = {".bash_logout", ".bashrc", ".profile"}


def _is_writable(path: str) -> bool:
    return os.access(path, os.W_OK | os.X_OK)


def _provide_temporary_directory() -> None:
    if "TMPDIR" not in os.environ and not _is_writable("/tmp") and _is_writable(_SHARED_MEMORY):
        os.environ["TMPDIR"] = _SHARED_MEMORY


def _provide_home() -> None:
    home = os.path.expanduser("~")
    if _is_writable(home):
        return
    # Keep a home that has something to read, such as a model.
    if home != "/" and _is_readable(home) and set(os.listdir(home)) - _FILES_OF_A_NEW_HOME:
        return
    substitute = os.path.join(os.environ.get("TMPDIR") or "/tmp", f"home-{os.getuid()}")
    os.makedirs(substitute, 0o700, exist_ok=True)
    # Other users may share the temporary directory.
    if os.lstat(substitute).st_uid == os.getuid():
        os.environ["HOME"] = substitute


def _is_readable(path: str) -> bool:
    return os.access(path, os.R_OK | os.X_OK)


def _provide_user_name() -> None:
    try:
        pwd.getpwuid(os.getuid())
    except KeyError:
        # getpass.getuser() reads this before it looks for an account.
        os.environ.setdefault("USER", f"user{os.getuid()}")


_provide_temporary_directory()
_provide_user_name()
try:  # noqa: SIM105 (importing contextlib would slow down every start)
    _provide_home()
except OSError:
    # Nothing is writable. A program that needs a home reports that itself.
    pass
