"""Telling the image that stackbuild built from one that was derived from it."""

import json
import re
from dataclasses import replace
from pathlib import Path

import pytest

from stackbuild.api import render_stack
from stackbuild.images.lineage import is_derived
from tests.support.small_images import derive, write_trainer

# How each engine words an instruction in the history.
STYLES = {"classic": "/bin/sh -c #(nop)  {}", "buildkit": "{}", "buildah": "/bin/sh -c #(nop) {}"}
RELEASED_STACK = Path(__file__).parents[1] / "released/0.1.0/ascend.yaml"


def with_history(image, history):
    return replace(image, config_json=json.dumps(image.config | {"history": history}).encode())


def dockerfile_build(image, style, names):
    label = f"LABEL stackbuild.build-id={image.labels['stackbuild.build-id']}"
    texts = [label if name == "LABEL" else f"{name} x" for name in names]
    steps = [{"created_by": style.format(text), "empty_layer": True} for text in texts]
    return with_history(image, [*[{"created_by": "COPY x /"}] * len(image.layers), *steps])


@pytest.fixture
def native(workspace):
    return write_trainer(workspace)["amd64"]


@pytest.fixture(params=["sealed", "released", *STYLES])
def built(request, native):
    if request.param in STYLES:
        return dockerfile_build(native, STYLES[request.param], ["ENV", "LABEL", "USER", "CMD"])
    unsealed = [{"created_by": step["created_by"]} for step in native.config["history"]]
    return native if request.param == "sealed" else with_history(native, unsealed)


def test_any_later_step_or_layer_makes_a_derived_image(workspace, built):
    assert not is_derived(built)
    assert is_derived(derive(workspace, built, "RUN pip uninstall jaxlib", {"a": ""}))
    assert is_derived(derive(workspace, built, None, {"a": ""}))
    assert is_derived(derive(workspace, built, "USER root", User="root"))
    assert is_derived(derive(workspace, built, 'CMD ["sh"]', Cmd=["sh"]))
    assert is_derived(with_history(built, None))


@pytest.mark.parametrize(
    "settings", [{"Env": ["A=1"]}, {"User": "1"}, {"Entrypoint": ["sh"]}, {"WorkingDir": "/a"}]
)
def test_the_seal_shows_a_change_that_left_no_history(workspace, native, settings):
    assert is_derived(derive(workspace, native, **settings))


def test_the_seal_covers_the_layers_and_ignores_empty_settings(workspace, native):
    assert is_derived(replace(native, layers=native.layers[::-1]))
    assert not is_derived(derive(workspace, native, Hostname="", Entrypoint=None, User=""))


def test_the_end_of_the_rendered_dockerfile_is_recognized(native):
    options = {"dockerfile_only": True, "locked": True, "offline": True}
    text = render_stack(RELEASED_STACK, Path("out"), **options).dockerfile.read_text()
    names = re.findall(r"^([A-Z]+) ", text, re.MULTILINE)
    assert not is_derived(dockerfile_build(native, STYLES["buildkit"], names))
