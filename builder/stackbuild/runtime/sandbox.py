"""Runs commands with bubblewrap, in a user namespace: no daemon and no root."""

from __future__ import annotations

import functools
import shlex
import shutil
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from stackbuild.audit.layer_index import tree_of
from stackbuild.findings import BadInput, error
from stackbuild.oci.entries import Entry
from stackbuild.oci.image import Image
from stackbuild.oci.rootfs import inside
from stackbuild.oci.tree import Tree
from stackbuild.runtime.interface import HOSTNAME, Command, Root
from stackbuild.runtime.permissions import restrict
from stackbuild.runtime.roots import kept_root, unpack
from stackbuild.workspace import Workspace

_CAPABILITIES = (
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "NET_BIND_SERVICE",
    "SETGID",
    "SETUID",
)
_HOSTS = f"127.0.0.1 localhost {HOSTNAME}\n::1 localhost\n"
_MOUNT_OVERLAY = (
    "mount -t overlay overlay -o lowerdir=lower,upperdir=upper,workdir=work,userxattr merged"
)


def in_namespace(setup: Sequence[str], argv: Sequence[str]) -> list[str]:
    """Wrap `argv` to run in a private namespace, after the shell commands `setup` run as root."""
    if not setup:
        return list(argv)
    script = " && ".join([*setup, 'exec "$@"'])
    unshare = ["unshare", "--user", "--map-root-user", "--mount"]
    return [*unshare, "/bin/sh", "-c", script, "sh", *argv]


class Sandbox:
    """The runtime that uses bubblewrap."""

    name = "sandbox"

    def __init__(
        self, workspace: Workspace, bwrap: Sequence[str], setup: Sequence[str] = ()
    ) -> None:
        """Create a sandbox. The shell commands `setup` prepare a namespace around each run."""
        self._workspace = workspace
        self._bwrap = bwrap
        self._setup = setup

    @contextmanager
    def open(self, image: Image, *, keep: bool = False) -> Iterator[Root]:
        """Unpack `image`. With `keep`, use an overlay on a cached root if the host allows it."""
        with ExitStack() as stack:
            scratch = stack.enter_context(self._workspace.cache.scratch())
            (scratch / "hosts").write_text(_HOSTS)
            (scratch / "hosts").chmod(0o644)
            tree = functools.partial(tree_of, self._workspace, image.layers)
            if keep and self._has_overlays():
                lower = stack.enter_context(kept_root(self._workspace, image.layers))
                setup = [*self._setup, _overlay(scratch, lower)]
                mount = scratch / "merged"
                yield _SandboxRoot(
                    self._bwrap, setup, scratch, mount=mount, files=lower, privileged=[], tree=tree
                )
            else:
                root = scratch / "root"
                privileged = unpack(self._workspace, image.layers, root)
                yield _SandboxRoot(
                    self._bwrap,
                    self._setup,
                    scratch,
                    mount=root,
                    files=root,
                    privileged=privileged,
                    tree=tree,
                )

    def _has_overlays(self) -> bool:
        """Return whether overlayfs works without root, as on most file systems since Linux 5.11."""
        if not shutil.which("unshare"):
            return False
        with self._workspace.cache.scratch() as scratch:
            (scratch / "empty").mkdir()
            probe = in_namespace([_overlay(scratch, scratch / "empty")], ["true"])
            return subprocess.run(probe, capture_output=True).returncode == 0


def _overlay(scratch: Path, lower: Path) -> str:
    """Create an overlay's directories, and return the shell command that mounts it.

    The command uses relative names, because mount options cannot express every path.
    """
    for name in ("upper", "work", "merged"):
        (scratch / name).mkdir()
        (scratch / name).chmod(0o755)
    (scratch / "lower").symlink_to(lower)
    return f"cd {shlex.quote(str(scratch))} && {_MOUNT_OVERLAY}"


@dataclass(frozen=True)
class _SandboxRoot:
    bwrap: Sequence[str]
    setup: Sequence[str]
    scratch: Path
    mount: Path
    files: Path
    privileged: list[Entry]
    tree: Callable[[], Tree]

    def privileged_entries(self) -> list[Entry]:
        return self.privileged

    @contextmanager
    def launching(self, command: Command) -> Iterator[list[str]]:
        uid, gid, home = self._account(command.user)
        argv = ["env", "-i", *_resolved(self.bwrap), "--die-with-parent"]
        argv += ["--unshare-user", "--uid", uid, "--gid", gid, "--cap-drop", "ALL"]
        if uid == "0":
            for capability in _CAPABILITIES:
                argv += ["--cap-add", f"CAP_{capability}"]
        else:
            upper = self.files if self.mount == self.files else self.scratch / "upper"
            restrict(self.tree(), int(uid), self._groups(command.user, gid), self.files, upper)
        argv += ["--unshare-pid", "--unshare-ipc", "--unshare-uts", "--hostname", HOSTNAME]
        argv += ["--bind", str(self.mount), "/", "--proc", "/proc", "--dev", "/dev"]
        # Frameworks read the CPU topology from /sys.
        argv += ["--ro-bind-try", "/sys", "/sys"]
        if command.network:
            argv += ["--ro-bind-try", "/etc/resolv.conf", "/etc/resolv.conf"]
            argv += ["--ro-bind", str(self._merged_hosts_file()), "/etc/hosts"]
        else:
            argv += ["--unshare-net", "--ro-bind", str(self.scratch / "hosts"), "/etc/hosts"]
        if not inside(self.files, command.workdir.lstrip("/")).exists():
            # Docker creates it too.
            argv += ["--dir", command.workdir]
        for node in command.access.nodes:
            argv += ["--dev-bind", str(node.host), node.inside]
        for volume in (*command.access.mounts, *command.volumes):
            argv += ["--ro-bind" if volume.read_only else "--bind", str(volume.host), volume.inside]
        if not command.terminal:
            argv.append("--new-session")
        for name, value in {"HOME": home, **command.env}.items():
            argv += ["--setenv", name, value]
        yield in_namespace(self.setup, [*argv, "--chdir", command.workdir, "--", *command.argv])

    def _merged_hosts_file(self) -> Path:
        path = self.scratch / "shared-hosts"
        own = Path("/etc/hosts")
        path.write_bytes((own.read_bytes() if own.exists() else b"") + b"\n" + _HOSTS.encode())
        return path

    def _account(self, user: str) -> tuple[str, str, str]:
        """Return the uid, gid and home of `user[:group]`, from the image's own account files."""
        name, _, group = user.partition(":")
        row = next((row for row in self._table("passwd", 6) if name in (row[0], row[2])), None)
        groups = {row[0]: row[2] for row in self._table("group", 3)}
        uid, gid, home = (row[2], row[3], row[5]) if row else (name, "0", "/")
        gid = groups.get(group, group) or gid
        if not (uid.isdecimal() and gid.isdecimal()):
            fix = "give --user an account from the image's /etc/passwd, or a numeric uid:gid"
            raise BadInput(error("usage", f"the image has no account {user}", fix))
        return uid, gid, home

    def _groups(self, user: str, gid: str) -> set[int]:
        """Return the user's groups. As in Docker, one who names a group has only that."""
        names = {row[0] for row in self._table("passwd", 6) if user in (row[0], row[2])}
        rows = (row for row in self._table("group", 4) if names.intersection(row[3].split(",")))
        return {int(gid), *(int(row[2]) for row in rows if row[2].isdecimal())}

    def _table(self, name: str, columns: int) -> list[list[str]]:
        path = inside(self.files, f"etc/{name}")
        lines = path.read_text(errors="replace").splitlines() if path.is_file() else []
        return [row for line in lines if len(row := line.split(":")) >= columns]


def _resolved(argv: Sequence[str]) -> list[str]:
    """Return `argv` with the program's full path, because `env -i` clears PATH."""
    return [shutil.which(argv[0]) or argv[0], *argv[1:]]
