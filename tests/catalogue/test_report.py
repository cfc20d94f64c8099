"""The catalogue, of tiny images that carry real locks."""

import base64
import hashlib
import json
import random
from html.parser import HTMLParser
from pathlib import Path

import pytest

from stackbuild import resources
from stackbuild.catalogue.sharing import Overlap, sharing_among
from stackbuild.commands.evidence import image_evidence
from stackbuild.commands.report import write_report
from stackbuild.findings import BadInput
from stackbuild.images.store import remember_image
from stackbuild.lookup.image_ref import parse_image_ref
from stackbuild.lookup.images import find_image
from stackbuild.lookup.plans import plans_for
from stackbuild.oci.image import assemble
from stackbuild.oci.layer import Layer
from stackbuild.publish.ledger import Publication, note_publication
from tests.support.archives import make_tar
from tests.support.audit_root import Root, with_torch
from tests.support.commands import codes, report, write_stack
from tests.support.linker import tar_of, write_image
from tests.support.small_images import write_trainer

MARKUP = '<script>alert("&")</script>'


class Page(HTMLParser):
    def __init__(self, path="report.html"):
        super().__init__()
        self.source, self.tags, self._texts = Path(path).read_text(), [], []
        self.feed(self.source)
        self.text = " ".join("".join(self._texts).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        self._texts.append(" " if tag in ("td", "dt", "dd", "li") else "")

    def handle_data(self, text):
        self._texts.append(text)

    def values(self, attribute):
        return [attributes[attribute] for _, attributes in self.tags if attribute in attributes]


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("STACKBUILD_CACHE", str(tmp_path / "cache"))


def own_image(stack, device, *layers, env=(), **labels):
    """Write an image that has a shipped stack's records, but none of its packages."""
    records = {
        "stack.yaml": (resources.STACKS / f"{stack}.yaml").read_text(),
        "stack.lock": (resources.STACKS / f"{stack}.lock").read_text(),
        "build.json": json.dumps(
            {"build_id": "abc", "stackbuild": "0.3.0", "platform": "linux/amd64", "device": device}
        ),
    }
    last = make_tar({f"etc/stackbuild/{name}": text for name, text in records.items()})
    labels = {"build-id": "abc", "device": device, **labels}
    labels = {f"stackbuild.{name}": value for name, value in labels.items()}
    labels["org.opencontainers.image.title"] = stack
    return write_image(f"{stack}.tar", [*layers, last], env, labels)


def add_run(image, device, status="passed", **more):
    check = {"name": "train", "status": status, "summary": "it fell", "log": "TOKEN=secret"}
    printed = {"build_id": "abc", "device": device, "checks": [check], **more}
    Path("log").write_text(json.dumps(printed))
    image_evidence(image, add=[Path("log")])


def page_of(*images, **options):
    write_report(*images, **options)
    return Page()


def test_a_cpu_pass_leaves_an_ascend_image_untested():
    image = own_image("mindspore-2.0-ascend", "ascend", chip="910")
    add_run(image, "cpu")
    text = page_of(image).text
    assert "Not tested on Ascend NPU" in text and "says nothing about an accelerator" in text
    assert "CANN 6.3.RC1 Chip 910 Base debian:11" in text and "first-generation 910" in text
    assert "--device=/dev/davinci0" in text and "Not published" in text

    add_run(image, "ascend", cards=["davinci3"], driver="23.0.rc1")
    text = page_of(image).text
    assert "Passed on Ascend NPU" in text and "Devices davinci3 Driver 23.0.rc1" in text

    add_run(image, "ascend", "failed", cards=["davinci3"], driver="24.1")
    assert "Passed on Ascend NPU. It failed its last test on davinci3" in page_of(image).text

    add_run(image, "ascend", "failed", cards=["davinci3"], driver="23.0.rc1")
    text = page_of(image).text
    assert "Failed on Ascend NPU" in text and "Passed on" not in text and "secret" not in text


def test_a_cuda_image_lists_its_gpus_from_its_own_code(linker, tmp_path):
    root = Root(linker, tmp_path / "root")
    with_torch(root)
    layer, env = tar_of(root.path), {"PATH": "/opt/env/bin"}
    own = own_image("torch-2.7-cuda12.6", "cuda", layer, env=env)
    for image in (write_image("foreign.tar", [layer], env), own):
        text = page_of(image).text
        assert "A100" in text and "H100" in text and "V100" not in text
        assert "--gpus=all" in text
    assert "CUDA 12.6 cuDNN 9.5.1" in text and "Driver 560." in text and " torch 2.7.1" in text


def test_the_newest_publication_that_is_no_candidate_is_pulled_by_digest(workspace):
    path = own_image("mindspore-2.0-cpu", "cpu")

    def published(tag, status):
        new = Publication(f"hub.test:5000/a:{tag}", f"sha256:{tag * 64}", status)
        note_publication(workspace, find_image(workspace, parse_image_ref(path), None), new)
        return page_of(path).text

    assert "Only a candidate" in published("1", "candidate")
    published("2", "tested")
    published("3", "untested")
    text, name = published("4", "candidate"), f"hub.test:5000/a@sha256:{'3' * 64}"
    assert f"docker pull {name} docker run --rm -it --network=host --shm-size=2g {name}" in text
    assert "It was published untested" in text and "Not published" not in text


def test_users_text_stays_text_and_the_page_loads_nothing(tmp_path):
    own = own_image("mindspore-2.0-cpu", "cpu", **{"waive.stale-cache": MARKUP})
    add_run(own, "cpu", cards=[MARKUP] * 2)
    labels = {f"org.opencontainers.image.{key}": MARKUP for key in ("title", "description")}
    foreign = write_image("it's.tar", [], labels={**labels, MARKUP: "\ud800", "number": 1})
    page = page_of(own.resolve(), foreign.resolve(), title=MARKUP)
    assert f"stale-cache {MARKUP}" in page.text and f"Devices 2 x {MARKUP}" in page.text
    assert """docker load --input './it'"'"'s.tar'""" in page.text
    assert "<script" not in page.source and str(tmp_path) not in page.source
    assert not page.values("src") and not page.values("style")
    assert set(page.values("href")) == {f"#{anchor}" for anchor in page.values("id")}
    style = page.source.partition("<style>")[2].partition("</style>")[0]
    allowed = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    assert page.values("content")[0].startswith(f"default-src 'none'; style-src 'sha256-{allowed}'")


def test_the_command_counts_each_image_and_each_shared_layer_once():
    common = make_tar({"a": random.Random(0).randbytes(50_000)})
    for name in "ab":
        write_image(f"{name}.tar", [common, make_tar({name: ""})])
    result = report("report", "a.tar", "b.tar", "a.tar", "-o", "site/index.html")
    first, second = result["images"]
    saved = result["total_size"] - result["stored_size"]
    assert 50_000 < first["shared_size"] == second["shared_size"] == saved < first["size"]
    assert (first["name"], first["tests"], first["pull"]) == ("a.tar", "untested", None)
    assert "stackbuild did not build this image" in Page(result["path"]).text


def test_a_layer_above_a_different_one_is_shared_but_not_from_the_base():
    a, b, c, d = (Layer(str(size), size, str(size), size) for size in (1, 10, 100, 1000))
    first = assemble("amd64", [a, b, c], titles=["a", "b", "c"], created="2020")
    sharing = sharing_among([first, assemble("amd64", [a, d, c]), assemble("amd64", [d])])
    assert (sharing.total_size, sharing.stored_size) == (2212, 1111)
    assert sharing.images[1].overlaps == (Overlap(2, 1000, 0), Overlap(0, 101, 1))
    layers = [(one.title, one.offset, one.others) for one in sharing.images[0].layers]
    assert layers == [("a", 0, 1), ("b", 1, 0), ("c", 11, 1)]


@pytest.mark.parametrize(
    ("images", "options", "code"),
    [
        (["stack.yaml"], {}, "not-built"),
        (["a.tar", "absent.tar"], {}, "unreadable"),
        (["a.tar"], {"output": "a.tar"}, "usage"),
        (["a.tar"], {"output": "."}, "usage"),
        ([], {"platform": "mips"}, "unknown-platform"),
    ],
)
def test_bad_input_leaves_the_old_page(images, options, code):
    write_stack()
    write_image("a.tar", [])
    old = write_report("a.tar").path.read_text()
    with pytest.raises(BadInput) as failure:
        write_report(*images, **options)
    assert codes(failure) == [code] and Path("report.html").read_text() == old


def test_with_nothing_built_a_broken_stack_is_named(monkeypatch, tmp_path):
    monkeypatch.setattr(resources, "STACKS", tmp_path / "none")
    write_stack("stacks/good.yaml")
    write_stack("stacks/broken.yaml", python="two")
    with pytest.raises(BadInput) as failure:
        write_report()
    assert codes(failure) == ["invalid-stack", "not-built"]


def test_a_built_stack_in_this_directory_is_listed(mirror, workspace):
    [plan], _ = plans_for(workspace, [write_stack()], None, locked=False, accept_eula=False)
    image = write_trainer(workspace)["amd64"]
    remember_image(workspace, plan.build_id, image)
    Path("compose.yaml").write_text("services: {}")
    catalogue = write_report()
    assert [entry.image.id for entry in catalogue.entries] == [image.id]
    assert not catalogue.findings
