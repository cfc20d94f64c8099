"""A cache key changes with the code that computes the result, and with nothing else."""

import sys
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest

from stackbuild import resources
from stackbuild.audit.targets import audit_layers, layers_in_cache
from stackbuild.cache import keys
from stackbuild.cache.code_graph import SourceTree, reached_definitions
from stackbuild.cache.keys import TRANSPORT, cache_key, code_fingerprint
from stackbuild.copies.model import Copy, Item
from stackbuild.engines.native.layer_maker import LayerMaker
from stackbuild.facts.tables import load_facts
from stackbuild.fetch.downloads import Downloads
from stackbuild.images.store import import_image
from stackbuild.lockfile.locked_file import LockedFile
from stackbuild.oci.entries import Kind
from stackbuild.packages.prefix import Prefix
from stackbuild.plan.steps import AmendmentStep, FilesStep, Interpreter, PackagesStep, TextStep
from stackbuild.platforms import AMD64
from tests.support.archives import make_wheel, sha256
from tests.support.audit_root import Root, with_torch

SOURCES = SourceTree.read(resources.PACKAGE, resources.TEMPLATES)


def layer_key(sources):
    return code_fingerprint(sources, LayerMaker)


def audit_key(sources):
    return code_fingerprint(sources, audit_layers, with_messages=True)


@pytest.fixture(scope="module")
def unchanged():
    return {layer_key: layer_key(SOURCES), audit_key: audit_key(SOURCES)}


def edited(name, old, new, sources=SOURCES):
    """Return the sources with one edit in a module or a template."""
    field = "modules" if name in sources.modules else "templates"
    texts = getattr(sources, field)
    assert old.encode() in texts[name]
    return replace(
        sources, **{field: {**texts, name: texts[name].replace(old.encode(), new.encode())}}
    )


def renamed(old, new):
    modules = {
        new if name == old else name: text.replace(f"from {old} ".encode(), f"from {new} ".encode())
        for name, text in SOURCES.modules.items()
    }
    assert new in modules
    return replace(SOURCES, modules=modules)


@pytest.mark.parametrize(
    ("key", "name", "old", "new"),
    [
        (layer_key, "stackbuild.oci.tree", "Kind.SYMLINK", "Kind.HARDLINK"),
        (layer_key, "stackbuild.plan.steps", "0o755", "0o775"),
        (layer_key, "stackbuild.packages.cuda_links", '"lib64"', '"lib32"'),
        (layer_key, "stackbuild.runtime.interface", '"stackbuild"', '"builder"'),
        (layer_key, "stackbuild.oci.compression", "from zlib_ng import", "from isal import"),
        (layer_key, "compile_bytecode.py", "import", "import os\nimport"),
        (layer_key, "scripts/capture.sh.j2", "tar", "bsdtar"),
        (audit_key, "stackbuild.check.waivers", 'severity="note"', 'severity="warning"'),
        (audit_key, "stackbuild.facts.gpus", "code <= own", "code < own"),
        (audit_key, "stackbuild.versions", "[:count] <", "[:count] <="),
        (audit_key, "stackbuild.audit.cann_findings", 'message = f"', 'message = f"sadly, '),
    ],
)
def test_a_change_of_the_result_changes_the_key(unchanged, key, name, old, new):
    assert key(edited(name, old, new)) != unchanged[key]


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("stackbuild", '__version__ = "', '__version__ = "1'),
        ("stackbuild.packages.deb", "\ndef ", "\n# A comment.\n\n\ndef "),
        ("stackbuild.oci.layer", "class Layer:", 'class Layer:\n    """In other words."""'),
        ("stackbuild.oci.tree", "\ndef ", "\ndef unused():\n    pass\n\n\ndef "),
        ("stackbuild.net.http", "READ_SECONDS = ", "READ_SECONDS = 1 + "),
        ("stackbuild.plan.service", "/bin/bash", "/bin/sh"),
        ("Dockerfile.j2", "FROM", "from"),
    ],
)
def test_other_changes_keep_both_keys(unchanged, name, old, new):
    sources = edited(name, old, new)
    assert {key: key(sources) for key in unchanged} == unchanged


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("stackbuild.engines.native.built_wheels", 'fix = "', 'fix = "please '),
        ("stackbuild.packages.prefix", 'BadArchive(f"', 'BadArchive(f"sadly, '),
        ("stackbuild.engines.native.bytecode", 'task(f"', 'task(f"now '),
    ],
)
def test_a_reworded_message_keeps_the_layers(unchanged, name, old, new):
    assert layer_key(edited(name, old, new)) == unchanged[layer_key]


@pytest.mark.parametrize(
    ("key", "name", "old", "new"),
    [
        (layer_key, "stackbuild.oci.tree", "Kind.SYMLINK", "Kind.HARDLINK"),
        (audit_key, "stackbuild.check.waivers", 'severity="note"', 'severity="warning"'),
    ],
)
def test_a_renamed_file_keeps_the_key_and_stays_in_it(unchanged, key, name, old, new):
    sources = renamed(name, "stackbuild.elsewhere")
    assert key(sources) == unchanged[key]
    assert key(edited("stackbuild.elsewhere", old, new, sources)) != unchanged[key]


def test_an_upgrade_does_not_find_the_old_fingerprint_in_the_cache(workspace, monkeypatch):
    before = cache_key(workspace.cache, LayerMaker, "inputs")
    assert cache_key(workspace.cache, LayerMaker, "other inputs") != before
    upgraded = edited("stackbuild.plan.steps", "0o755", "0o775")
    monkeypatch.setattr(keys, "_installed_sources", lambda: upgraded)
    assert cache_key(workspace.cache, LayerMaker, "inputs") != before


def test_threads_share_one_computation_of_a_fingerprint(workspace, monkeypatch):
    computed = []

    def slow_fingerprint(*arguments, **options):
        computed.append(arguments)
        time.sleep(0.05)
        return "fingerprint"

    monkeypatch.setattr(keys, "_fingerprints", {})
    monkeypatch.setattr(keys, "code_fingerprint", slow_fingerprint)
    found = workspace.map(lambda _: cache_key(workspace.cache, LayerMaker, ""), range(4), 4)
    assert (len(set(found)), len(computed)) == (1, 1)


@contextmanager
def tracing():
    """Collect the file and line of each of our functions that this thread runs."""
    called = set()

    def trace(frame, event, argument):
        if event == "call" and frame.f_globals.get("__name__", "").startswith("stackbuild."):
            called.add((frame.f_globals["__name__"], frame.f_code.co_firstlineno))

    sys.setprofile(trace)
    try:
        yield called
    finally:
        sys.setprofile(None)


def outside_the_key(called, maker):
    root = (maker.__module__, maker.__name__)
    reached = reached_definitions(SOURCES, root, ignored=TRANSPORT, with_messages=True)
    lines = {
        (module, line)
        for (module, _), statements in reached.items()
        for statement in statements
        for first in [
            min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))
        ]
        for line in range(first, statement.end_lineno + 1)
    }
    transport = tuple(f"{name}." for name in TRANSPORT)
    # The cache hashes its records with fileio. A dataclass's generated methods have no lines.
    ours = {(module, line) for module, line in called if line > 2 and module != "stackbuild.fileio"}
    assert len(ours) > 30
    return {
        (module, line) for module, line in ours - lines if not f"{module}.".startswith(transport)
    }


def test_all_code_that_runs_for_a_layer_is_in_its_key(workspace):
    files = {"nvidia/nccl/lib/libnccl.so.2": "library"}
    filename, content = make_wheel("nvidia-nccl-cu12", "2.0", files, requires=["other==1"])
    Path(filename).write_bytes(content)
    wheel = LockedFile(
        name="nvidia-nccl-cu12",
        version="2.0",
        source="local",
        file=filename,
        sha256=sha256(content),
    )
    prefix = Prefix("3.9", has_bytecode=False)
    item = Item("", Path(filename), Kind.FILE, 0o644, len(content), sha256(content))
    copy = Copy("/app/copied", filename, (item,), False, "")
    common = {"below": (), "files": (wheel,), "prefix": prefix, "python": wheel, "omitted": {}}
    packages = PackagesStep("wheel", **common, linked=frozenset([wheel]))
    steps = [
        packages,
        AmendmentStep("amended", **common, linked=frozenset(), versions={"other": "2"}),
        FilesStep("files", (packages,), (copy,), (0, 0), prefix, is_data=True),
        TextStep("texts", (packages,), {"a": "#!/bin/sh"}, Prefix("3.9")),
    ]
    interpreter, downloads = Interpreter(AMD64, prefix, wheel, ()), Downloads(workspace, Path(), "")
    maker, layers = LayerMaker(workspace, interpreter, downloads, use_cache=False), []
    with tracing() as called:
        for step in steps:
            layers.append(maker.make(step, layers[: len(step.below)]))
    assert outside_the_key(called, LayerMaker) == set()


def test_all_code_that_runs_for_an_audit_is_in_its_key(workspace, linker, tmp_path):
    root = Root(linker, tmp_path / "root")
    with_torch(root, "libmissing.so")
    root.stack({"cuda": {"gpus": ["V100"]}, "waive": {"no-gpu-code": "why"}}, {"cudnn": "9.1"})
    image = import_image(workspace, Path(root.image()), None)
    config, layers, facts = image.config, layers_in_cache(workspace, image), load_facts()
    with tracing() as called:
        assert audit_layers(workspace, config, layers, facts).findings
    assert outside_the_key(called, audit_layers) == set()
