"""The keys that describe a service: their forms, their errors, and how they are inherited."""

import re
import shlex
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from stackbuild.api import BadInput
from stackbuild.check.checked import check_stack
from stackbuild.stack.service import Entrypoint, HealthCheck, Port
from stackbuild.templating import render
from tests.support.commands import run

HEAD = "python: '3.11'\nframework: none\n"


def stack_of(text, path="stack.yaml", head=HEAD):
    Path(path).write_text(head + text)
    return check_stack(path).file.stack


def seconds(value):
    return HealthCheck(command="check", start_period=value).start_period


@pytest.mark.parametrize(
    ("key", "text", "value"),
    [
        ("entrypoint", "python 'my app.py'", ("python", "my app.py")),
        ("entrypoint", "[sh, -c, 'echo $A']", ("sh", "-c", "echo $A")),
        ("ports", "8000", ("8000/tcp",)),
        ("ports", "[80, 080/TCP, 53/udp, 65535]", ("80/tcp", "53/udp", "65535/tcp")),
        ("volumes", "[/data/, //data, /a b]", ("/data", "/a b")),
        (
            "labels",
            "{org.example.Team: 1.10, Public: yes}",
            {"org.example.Team": "1.10", "Public": "yes"},
        ),
        ("stop_signal", "int", "SIGINT"),
        ("stop_signal", "15", "SIGTERM"),
    ],
)
def test_each_form_of_a_key(key, text, value):
    assert getattr(stack_of(f"{key}: {text}"), key) == value


def test_a_health_check_has_short_forms_and_the_defaults_of_docker():
    check = stack_of("command: serve\nhealthcheck: curl -f localhost || exit 1").healthcheck
    assert check.command == ("/bin/bash", "-c", "curl -f localhost || exit 1")
    assert (check.interval, check.timeout, check.start_period, check.retries) == (30, 30, 0, 3)
    assert stack_of("entrypoint: serve\nhealthcheck: [a, b]").healthcheck.command == ("a", "b")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("entrypoint: a && b", "no shell reads"),
        ("entrypoint: serve --port $PORT", "no shell reads"),
        ("entrypoint: serve 'a", "quote is not closed"),
        ("entrypoint: ['', a]", "names no program"),
        ("ports: [0]", "is not a port"),
        ("ports: [65536]", "is not a port"),
        ("ports: [80/sctp]", "is not a port"),
        ("ports: ['8080:80']", "stackbuild run -p"),
        ("volumes: data", "not an absolute path"),
        ("volumes: /host:/data", "stackbuild run -v"),
        ("volumes: /", "cannot be a volume"),
        ("volumes: /opt/python/lib", "would hide"),
        ("volumes: /etc/", "would hide"),
        ("labels: {a b: c}", "not a label's name"),
        ("labels: {stackbuild.device: cuda}", "reserved"),
        ("labels: {org.opencontainers.image.title: a}", "set `name`"),
        ('labels: {a: "b\\nRUN c"}', "not one line"),
        ("stop_signal: SIGSTOP", "not a signal that stops"),
        ("healthcheck: [CMD, curl]", "keyword of Docker"),
        ("healthcheck: []", "empty"),
        ("healthcheck: ['', a]", "empty"),
        ("healthcheck: ' '", "empty"),
        ("healthcheck: true", "checks nothing"),
        ("healthcheck: {command: a, interval: soon}", "not a duration"),
        ("healthcheck: {command: a, interval: -1}", "not a duration"),
        ("healthcheck: {command: a, timeout: 0}", "timeout"),
        ("healthcheck: {command: a, interval: 0.4ms}", "not a duration"),
        ("healthcheck: {command: a, timeout: 900h}", "longer than"),
        ("healthcheck: {command: a, retries: 0}", "retries"),
    ],
)
def test_bad_input_is_refused_at_its_line(text, said):
    with pytest.raises(BadInput) as failure:
        stack_of(f"command: [serve]\n{text}")
    (finding,) = failure.value.findings
    assert finding.where == "stack.yaml:4" and said in str(finding)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("healthcheck: check", "starts no service"),
        ("entrypoint: serve\ncommand: --port 80", "as a list"),
    ],
)
def test_keys_that_do_not_fit_together(text, said):
    with pytest.raises(BadInput) as failure:
        stack_of(text)
    assert said in str(failure.value.findings[0])


def test_a_child_adds_ports_volumes_and_labels_and_replaces_the_rest():
    parent = """
entrypoint: [serve, -v]
ports: 80
volumes: /a
labels: {a: parent, b: parent}
healthcheck: {command: check, retries: 9}
stop_signal: INT
"""
    stack_of(parent, "parent.yaml")
    text = "entrypoint: other\nports: [81, 80]\nvolumes: /b\nlabels: {b: child}\nhealthcheck: [new]"
    child = stack_of(text, head="extends: parent.yaml\n")
    assert (child.entrypoint, child.stop_signal) == (("other",), "SIGINT")
    assert (child.ports, child.volumes) == (("80/tcp", "81/tcp"), ("/a", "/b"))
    assert child.labels == {"a": "parent", "b": "child"}
    assert (child.healthcheck.command, child.healthcheck.retries) == (("new",), 9)
    plain = stack_of("entrypoint: []\nhealthcheck: none", head="extends: parent.yaml\n")
    assert (plain.entrypoint, plain.healthcheck) == ((), None)


@given(
    st.integers(0, 99),
    st.integers(0, 99),
    st.integers(0, 99),
    st.integers(0, 999),
    st.sampled_from(["", " "]),
)
def test_a_duration_is_the_sum_of_its_parts_and_can_be_read_back(h, m, s, ms, space):
    value = seconds(space.join([f"{h}h", f"{m}m", f"{s}s", f"{ms}ms"]))
    assert round(value * 1000) == ((h * 60 + m) * 60 + s) * 1000 + ms
    # An image records the number, and its stack is read from that record.
    assert seconds(value) == value


@given(
    st.lists(st.sampled_from([*"019.hms -e\u0663", "ms", "999", ".25"]), max_size=5).map("".join)
)
def test_any_text_is_refused_or_is_a_duration_that_docker_reads(text):
    try:
        value = seconds(text)
    except ValidationError:
        return
    assert text.isascii() and re.fullmatch(r"\d+\.\d{1,3}", str(value))
    assert seconds(value) == value and value * 10**9 < 2**63


@given(st.integers(1, 65535), st.sampled_from(["", "/tcp", "/UDP"]))
def test_a_port_is_read_back_unchanged(number, protocol):
    read = TypeAdapter(Port).validate_python
    assert read(read(f"{number}{protocol}")) == f"{number}{protocol.lower() or '/tcp'}"


@given(st.lists(st.text("a '\"\\#é", max_size=5), max_size=4))
def test_an_entrypoint_on_one_line_keeps_its_quoted_words(words):
    line = shlex.join(["serve", *words])
    assert TypeAdapter(Entrypoint).validate_python(line) == ("serve", *words)


@pytest.mark.parametrize("count", [1, 12])
def test_the_launcher_skips_the_entrypoint_only_for_the_smoke_tests(count):
    smoke = Path("smoke").absolute()
    smoke.write_text('#!/bin/sh\necho smoke "$@"')
    smoke.chmod(0o755)
    Path("launcher").write_text(render("scripts/entrypoint.sh", words=count, smoke=smoke))
    entrypoint = ["echo", *["word"] * (count - 1)]

    def printed(*arguments):
        return run("sh", "launcher", *entrypoint, *arguments).stdout.split()

    assert printed(smoke, "--json") == ["smoke", "--json"]
    assert printed("$A", smoke) == [*entrypoint[1:], "$A", str(smoke)]
    assert printed() == entrypoint[1:]
