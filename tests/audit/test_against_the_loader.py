"""Compares the audit's model with glibc's own loader, on generated layouts of real libraries."""

import os
import random
import subprocess
from pathlib import Path

import pytest

from stackbuild.api import audit_image, audit_prefix
from stackbuild.fileio import remove_tree
from stackbuild.oci.rootfs import inside
from tests.support.engines import require_programs
from tests.support.linker import MODULE, SITE, for_other_processor, tar_of, write_image

NAMES = "abcd"
DIRECTORIES = ["lib", "d1", "d2", "d3", "deep/d4"]
few_and_many = pytest.mark.parametrize("count", [50, pytest.param(160, marks=pytest.mark.heavy)])
PROGRAMS = [
    (),
    *((f"-Wl,--{action}-new-dtags,-rpath,$ORIGIN/../lib",) for action in ("disable", "enable")),
]


class Layout:
    """A prefix at `directory`, which the loader sees at `seen`."""

    def __init__(self, linker, seed, directory, seen):
        self.random, self.linker, self.directory, self.seen = (
            random.Random(seed),
            linker,
            directory,
            seen,
        )
        self.is_versioned = {name: self.random.random() < 0.3 for name in NAMES}
        for name in DIRECTORIES:
            (directory / name).mkdir(parents=True)
        (directory / "link").symlink_to("deep/d4")
        linker.interpreter(directory / "bin/python3.11", *self.random.choice(PROGRAMS))
        self.module = f"{SITE}/module.{MODULE}"
        self._library(
            directory / self.module, "", self.random.sample(NAMES, self.random.randint(1, 3))
        )
        for index, name in enumerate(NAMES):
            for place in self.random.sample(DIRECTORIES, self.random.randint(2, 4)):
                later = [other for other in NAMES[index + 1 :] if self.random.random() < 0.5]
                self._copy(directory / place / f"lib{name}.so.1", name, later)
        self.env = {"LD_LIBRARY_PATH": self.entries(None)} if self.random.random() < 0.6 else {}

    def entries(self, holder):
        choices = [*DIRECTORIES, "link", "link/..", "link/../../d1", "absent", "absent/../d2"]
        entries = []
        for name in self.random.sample(choices, self.random.randint(1, 4)):
            origin = self.random.choice(["$ORIGIN", "${ORIGIN}"])
            is_relative = holder and self.random.random() < 0.6
            start = (
                f"{origin}/{os.path.relpath(self.directory, holder)}" if is_relative else self.seen
            )
            entries.append(f"{start}/{name}")
        return ":".join(entries)

    def _versions(self, name, symbols):
        groups = {f"{symbol}_1": [symbol] for symbol in symbols}
        return groups if self.is_versioned.get(name) else None

    def _library(self, path, name, needs, soname=None):
        chance = self.random.random
        defines = [f"f_{name}"]
        if chance() < 0.85:
            defines.append(f"g_{name}")
        uses = [f"{self.random.choice('fg')}_{other}" for other in needs]
        # Sometimes use a symbol from a library that it does not link to, but another may load.
        unlinked = f"f_{self.random.choice(NAMES)}"
        if chance() < 0.1:
            uses.append(unlinked)
        stubs = [
            self.linker.stub(
                f"lib{n}.so.1", f"f_{n}", f"g_{n}", versions=self._versions(n, [f"f_{n}", f"g_{n}"])
            )
            for n in needs
        ]
        paths = {self.random.choice(["rpath", "runpath"]): self.entries(path.parent)}
        options = paths if chance() < (0.6 if name else 0.9) else {}
        versions = self._versions(name, defines)
        self.linker.library(
            path, defines, {*uses} - {*defines}, stubs, soname=soname, versions=versions, **options
        )

    def _copy(self, path, name, needs):
        (kind,) = self.random.choices(
            ["plain", "foreign", "text", "loop", "link", "no soname", "other soname"],
            [30, 3, 1, 1, 3, 1, 1],
        )
        if kind == "text":
            path.write_text("INPUT(libc.so.6)\n" * 9)
        elif kind in ("loop", "link"):
            other = self.directory / self.random.choice(DIRECTORIES) / path.name
            path.symlink_to(path.name if kind == "loop" else os.path.relpath(other, path.parent))
        else:
            sonames = {"no soname": "", "other soname": f"lib{self.random.choice(NAMES)}.so.1"}
            self._library(path, name, needs, sonames.get(kind))
            if kind == "foreign":
                for_other_processor(path)


def compare(report, run, real_path):
    """Assert that the audit and the loader agree, and return whether loading succeeded."""
    errors = [str(finding) for finding in report.findings if finding.severity == "error"]
    assert (run.returncode == 0) == (not errors), (run.stdout, run.stderr, errors)
    if run.returncode == 0:
        theirs = {
            real_path(path) for path in run.stdout.split() if Path(path).name[3:-5] in list(NAMES)
        }
        ours = {
            path
            for name, paths in report.libraries.items()
            if name[3:-5] in list(NAMES)
            for path in paths
        }
        assert ours == theirs
    return run.returncode == 0


def assert_both_outcomes_are_common(outcomes):
    assert 1 / 5 < sum(outcomes) / len(outcomes) < 4 / 5


@few_and_many
def test_prefixes(linker, tmp_path, count):
    outcomes = []
    for seed in range(count):
        print("seed", seed)
        directory = tmp_path.resolve() / str(seed)
        layout = Layout(linker, seed, directory, directory)
        argv = [directory / "bin/python3.11", directory / layout.module]
        run = subprocess.run(argv, env=layout.env, capture_output=True, text=True)
        outcomes.append(compare(audit_prefix(directory, env=layout.env), run, os.path.realpath))
    assert_both_outcomes_are_common(outcomes)


@pytest.mark.integration
@few_and_many
def test_images_with_a_cache(linker, tmp_path, count):
    require_programs("bwrap")
    outcomes = []
    for seed in range(160, 160 + count):
        print("seed", seed)
        root = tmp_path / "root"
        remove_tree(root)
        layout = Layout(linker, seed, root / "opt/env", "/opt/env")
        linker.system(root)
        (root / "proc").mkdir()
        (root / "etc/ld.so.conf.d").mkdir(parents=True)
        (root / "etc/ld.so.conf").write_text("# a comment\ninclude /etc/ld.so.conf.d/*.conf\n")
        for name in layout.random.sample(DIRECTORIES, layout.random.randint(0, 2)):
            (root / f"etc/ld.so.conf.d/{name[-1]}.conf").write_text(f"/opt/env/{name}\n")
        if layout.random.random() < 0.8:
            subprocess.run(["/sbin/ldconfig", "-X", "-r", root], check=True, capture_output=True)
        variables = [word for item in layout.env.items() for word in ("--setenv", *item)]
        argv = ["bwrap", "--unshare-user", "--unshare-pid", "--bind", root, "/", "--proc", "/proc"]
        argv += ["--clearenv", *variables, "/opt/env/bin/python3.11", f"/opt/env/{layout.module}"]
        run = subprocess.run(argv, capture_output=True, text=True)
        image = write_image("image.tar", [tar_of(root)], {"PATH": "/opt/env/bin", **layout.env})

        def real_path(path, root=root):
            return f"/{inside(root, path).relative_to(root)}"

        outcomes.append(compare(audit_image(image), run, real_path))
    assert_both_outcomes_are_common(outcomes)
