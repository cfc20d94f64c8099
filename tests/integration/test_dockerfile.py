"""The rendered Dockerfile, built by real engines and compared with the native engine's image."""

import json
from pathlib import Path

import pytest

from stackbuild import resources
from tests.integration.conftest import AWKWARD, CUSTOMS, LINES, write_app
from tests.support.commands import report, run, stackbuild, write_stack
from tests.support.comparing import build_and_compare


def in_rendered(docker, *command):
    return run("docker", "run", "--rm", "--network=none", "rendered", *command, env=docker).stdout


@pytest.fixture(autouse=True)
def free_the_disk(docker):
    yield
    run("docker", "system", "prune", "--all", "--force", env=docker)


def assert_values_stayed_text(docker):
    assert in_rendered(docker) == AWKWARD + LINES
    assert in_rendered(docker, "printenv", "AWKWARD", "LINES_OF_TEXT") == f"{AWKWARD}\n{LINES}\n"


@pytest.mark.heavy
def test_buildkit_gives_a_paddle_image_that_trains(docker):
    write_app(Path())
    Path("stack.lock").write_bytes((resources.STACKS / "paddle-2.6-cpu.lock").read_bytes())
    pins = {"python": "3.11", "framework": {"name": "paddle", "version": "2.6.2"}}
    build_and_compare(write_stack(security_updates=False, **pins, **CUSTOMS), docker, buildkit="1")
    assert json.loads(in_rendered(docker, "stackbuild-smoke", "--json", "--check=train"))["passed"]
    assert_values_stayed_text(docker)


def test_the_classic_builder_as_old_as_18_09(small, docker):
    def lose_owners(text):
        return text.replace("COPY --from", "COPY --chown=0:0 --from")

    build_and_compare(small.path, docker, buildkit="0", edit=lose_owners)
    assert_values_stayed_text(docker)


@pytest.mark.heavy
@pytest.mark.parametrize("buildkit", ["0", "1"])
def test_mindspore_trains_in_the_rendered_image(docker, buildkit):
    build_and_compare("mindspore-2.0-cpu", docker, buildkit)
    assert json.loads(in_rendered(docker, "stackbuild-smoke", "--json"))["passed"]


@pytest.mark.heavy
@pytest.mark.parametrize("engine", ["buildah", "docker", "podman"])
def test_build_with_an_engine(small, engine, docker, podman):
    env = {**docker, **podman, "STACKBUILD_CACHE": "cache"}
    result = report("build", small.path, "--engine", engine, env=env)
    assert result["image_id"] != small.report["image_id"]
    command = 'printf %s "$AWKWARD$LINES_OF_TEXT"; cat seen; python -c "import mindspore"'
    seen = stackbuild("run", small.path, "--", "sh", "-c", command, env=env).stdout
    assert seen == (AWKWARD + LINES) * 2
