"""The options of `run` that publish ports and replace the image's settings."""

import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stackbuild.api import BadInput, Unavailable, command_for_a_server
from stackbuild.oci.image import assemble
from stackbuild.platforms import host_platform
from stackbuild.runtime.launch import ENV_LAUNCHER, past_entrypoint
from stackbuild.runtime.run_options import published_port
from stackbuild.runtime.selection import choose_runtime
from tests.support.commands import codes

NUMBER = st.integers(1, 65535)


def printed(stack="paddle-2.6-cpu", command="serve", **options):
    return shlex.split(command_for_a_server(stack, command, **options))


@given(st.sampled_from(["", "127.0.0.1:", "[::1]:"]), NUMBER, NUMBER, st.sampled_from(["", "/udp"]))
def test_a_port_reaches_the_engine_as_it_was_written(address, host, inside, protocol):
    text = f"{address}{host}:{inside}{protocol}"
    assert published_port(text) == text
    assert published_port(f"{inside}{protocol}") == f"{inside}:{inside}{protocol}"


@pytest.mark.parametrize(
    ("option", "values"),
    [
        ("ports", ["", 0, "1:65536", "80:", "http", "1.2.3:1:1", "[1.2.3.4]:1:1", "1-3", "1/x"]),
        ("workdir", ["", "data", "/a\nb"]),
        ("user", ["", "a b", "1:", ":1", "-1", "a:b:c"]),
    ],
)
def test_bad_values_are_refused(option, values):
    for value in values:
        with pytest.raises(BadInput) as failure:
            printed(**{option: value})
        assert failure.value.findings[0].where == f"--{option.replace('ports', 'publish')}"


def test_no_entrypoint_needs_a_command():
    assert "--entrypoint=" in printed(entrypoint="")
    with pytest.raises(BadInput):
        printed(command=(), entrypoint="")


def test_the_printed_command_has_the_network_and_the_settings_of_a_run():
    assert "--network=host" in printed()
    assert printed(ports=[80, "80:80"], workdir="/a b", user="7:0", entrypoint="sh") == [
        *("docker", "run", "--rm", "--publish=80:80", "--shm-size=2g"),
        *("--workdir=/a b", "--user=7:0", "--entrypoint=sh", "paddle-2.6-cpu", "serve"),
    ]
    words = printed("mindspore-2.0-ascend", user="7")
    assert [word for word in words if word.startswith("--user")] == ["--user=7"]


def test_only_an_engine_publishes_ports(workspace, monkeypatch):
    with pytest.raises(BadInput) as refused:
        choose_runtime(workspace, host_platform(), "sandbox", publishes=True)
    assert "--runtime docker" in refused.value.findings[0].fix
    monkeypatch.setenv("PATH", "")
    with pytest.raises(Unavailable) as missing:
        choose_runtime(workspace, host_platform(), publishes=True)
    assert codes(missing) == ["no-runtime"] and "sandbox" not in str(missing.value.findings[0])


@pytest.mark.parametrize(
    ("entrypoint", "kept"), [(None, []), (["serve"], []), ([ENV_LAUNCHER, "serve"], [ENV_LAUNCHER])]
)
def test_the_tests_skip_an_entrypoint_but_keep_the_environment(entrypoint, kept):
    image = assemble("amd64", [], settings={"Entrypoint": entrypoint})
    assert past_entrypoint(image, ["smoke"]) == [*kept, "smoke"]
