"""Regenerates the lock of the bubblewrap that stackbuild downloads if the host has none."""

from stackbuild.facts.tables import load_facts
from stackbuild.lockfile.model import one_file_per_line
from stackbuild.platforms import PLATFORMS
from stackbuild.resolve.debian.index import Suite, fetch_index
from stackbuild.resolve.debian.packages import PackageIndex, Relation
from stackbuild.resolve.debian.solver import solve
from stackbuild.runtime.bubblewrap import LOCK
from stackbuild.workspace import open_workspace

base = load_facts().base("debian:12")
lock: dict[str, object] = {"snapshot": base.frozen}
with open_workspace() as workspace:
    for platform in PLATFORMS:
        index = fetch_index(workspace, Suite("debian", base.codename, base.frozen), platform.arch)
        packages = PackageIndex()
        packages.add(index.text, "debian")
        chosen = solve(packages, [Relation("bubblewrap")], {})
        lock[platform.arch] = [chosen[name].locked().model_dump() for name in sorted(chosen)]
LOCK.write_text(one_file_per_line(lock) + "\n")
