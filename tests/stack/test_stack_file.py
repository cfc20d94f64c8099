"""Reading and validating stack files."""

import codecs
import json
from pathlib import Path

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from stackbuild import api, resources
from stackbuild.check.checked import check_stack
from stackbuild.findings import BadInput
from stackbuild.stack.discovery import known_stacks
from stackbuild.stack.model import Stack
from stackbuild.stack.validation import validate
from stackbuild.stack.yaml_reader import parse_document
from tests.support.commands import codes, write_stack

MINIMAL = "python: 3.9\nframework: {name: mindspore, version: 2.0.0}\n"


def load(content, name="stack.yaml"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return check_stack(name).file.stack


def errors_of(content):
    with pytest.raises(BadInput) as failure:
        load(content)
    return failure.value.findings


def test_versions_stay_as_typed():
    stack = load(
        "python: 3.10\nframework: {name: torch, version: 2.10}\nenv: {A: 1.10, B: no, C: }"
    )
    assert (stack.python, stack.framework.version) == ("3.10", "2.10")
    assert stack.env == {"A": "1.10", "B": "no", "C": ""}


@pytest.mark.parametrize(
    "content",
    [
        codecs.BOM_UTF8 + MINIMAL.encode(),
        MINIMAL.replace("\n", "\r\n"),
        MINIMAL.encode("utf-16"),
        "Python: '3.9'\nFramework:\n  Name: MindSpore\n  Version: v2.0.0\nBase: Debian:Bookworm",
        f"---\n# 注释\n{MINIMAL}packages:\n  pip:\nenv:\n---\n",
    ],
)
def test_files_as_people_save_them(content):
    assert load(content) == load(MINIMAL)


def test_all_errors_come_at_once_with_line_and_fix():
    findings = errors_of(
        "pyton: 3.9\n"
        "framework: {name: mindspor, version: two}\n"
        "base: debian:9\n"
        "packages:\n"
        "  pip:\n"
        "    - numpy\n"
        "    - numpy=1.2\n"
        "  atp: [git]\n"
        "base: debian:11\n"
    )
    assert sorted((f.where, f.code) for f in findings) == [
        ("stack.yaml:1", "missing-key"),
        ("stack.yaml:1", "unknown-key"),
        ("stack.yaml:2", "invalid-value"),
        ("stack.yaml:2", "invalid-value"),
        ("stack.yaml:3", "invalid-value"),
        ("stack.yaml:7", "invalid-value"),
        ("stack.yaml:8", "unknown-key"),
        ("stack.yaml:9", "duplicate-key"),
    ]
    fixes = " ".join(finding.fix for finding in findings)
    for suggestion in ("`python`", "mindspore?", "`apt`"):
        assert f"did you mean {suggestion}" in fixes


def alias_bomb():
    lines = ["a0: &a0 [x, x, x, x, x, x, x, x, x]"]
    lines += [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]
    return "\n".join(lines)


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (MINIMAL + "#" * 2**20, "input-limit"),
        ("a: " + "[" * 100_000, "input-limit"),
        (alias_bomb(), "input-limit"),
        (f"a: &a {'x' * 500_000}\nb: [*a, *a, *a]", "input-limit"),
        ("a: &a [*a]", "yaml-syntax"),
        ("python: [3.9", "yaml-syntax"),
        ("a:\n\tb: 1", "yaml-syntax"),
        ("a: !!python/object/apply:os.system [id]", "yaml-syntax"),
        ("a: \x01", "yaml-syntax"),
        (MINIMAL + "---\n" + MINIMAL, "yaml-syntax"),
        ("description: Müller".encode("latin-1"), "encoding"),
        ("env: {<<: [a]}", "yaml-syntax"),
        ("- a list", "invalid-value"),
        ("", "missing-key"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_rejected_files(content, code):
    assert errors_of(content)[0].code == code


@pytest.mark.parametrize(
    "line",
    [
        "format: 2",
        "name: no spaces",
        "platforms: [windows/amd64]",
        "as_of: 2023-02-30",
        "workdir: relative",
        "workdir: /a/../../b",
        'workdir: "/a\\nRUN b"',
        "env: {A B: c}",
        'env: {A: "\\0"}',
        "user: '-rf'",
        "packages: {pip: [--index-url=x]}",
        "packages: {pip: ['a @ git+https://me:secret@example.invalid/a']}",
        "packages: {pip: ['a @ https://me:secret@example.invalid/a-1-py3-none-any.whl']}",
        "packages: {apt: ['git; id']}",
        "packages: {conda: ['nvidia::cuda']}",
        "mirrors: {pip: 'https://me:secret@example.invalid/simple'}",
        "files: [{from: a, to: /a, mode: 999}]",
    ],
)
def test_rejected_values(line):
    (finding,) = errors_of(MINIMAL + line)
    assert (finding.code, finding.where) == ("invalid-value", "stack.yaml:3")
    assert finding.fix and "secret" not in str(finding)


def test_a_key_at_the_wrong_level_gets_a_fix_that_names_its_parent():
    assert errors_of(MINIMAL + "cann: 6.3.RC1")[0].fix == "put it under `ascend`"


def test_missing_file_is_named_with_its_line():
    Path("train.py").touch()
    (finding,) = errors_of(MINIMAL + "files:\n  - {from: trian.py, to: /app/}")
    assert (finding.where, finding.fix) == ("stack.yaml:4", "did you mean train.py?")


def test_unknown_stack_suggests_the_nearest():
    with pytest.raises(BadInput) as failure:
        check_stack("mindspore-2.0-cpo")
    assert failure.value.findings[0].fix == "did you mean mindspore-2.0-cpu?"


def test_a_local_stack_hides_a_shipped_one():
    write_stack("stacks/paddle-2.6-cpu.yaml", description="mine")
    assert check_stack("Paddle-2.6-CPU").file.stack.description == "mine"


def test_any_file_name_gives_an_image_name():
    assert load(MINIMAL, "My Stack (2).YAML").name == "my-stack-2"


def test_init_writes_a_valid_stack_and_does_not_overwrite():
    path = api.init_stack("mine", example="paddle-2.6-cpu")
    stack = check_stack("mine").file.stack
    assert (stack.framework.name, stack.security_updates) == ("paddle", True)
    assert (
        check_stack(api.init_stack("sub/next.yaml", example=str(path))).file.stack.python == "3.11"
    )
    assert check_stack(api.init_stack("Plain One")).findings == ()
    path.write_text("edited")
    with pytest.raises(BadInput) as failure:
        api.init_stack("mine")
    assert (codes(failure), path.read_text()) == (["exists"], "edited")


@pytest.mark.parametrize(
    "path", known_stacks(resources.STACKS).values(), ids=lambda path: path.stem
)
def test_schema_accepts_shipped_stacks(path):
    validator = jsonschema.Draft202012Validator(api.stack_schema())
    data = json.loads(json.dumps(yaml.safe_load(path.read_text()), default=str))
    assert list(validator.iter_errors(data)) == []
    assert not validator.is_valid({**data, "pyton": "3.9"})


WORDS = [*Stack.model_fields, "pip", "version", "from", "to", "3.9", "/a", "", "&a ", "*a", "<<"]
PUNCTUATION = [": ", "\n", "\n  ", "- ", "[", "]", "{", "}", ",", '"', "'", "|", "#", "? ", "\\u"]


@given(st.lists(st.sampled_from(WORDS + PUNCTUATION)).map("".join).map(str.encode) | st.binary())
def test_any_input_loads_or_is_rejected_with_a_place(content):
    try:
        assert validate(Stack, parse_document(MINIMAL.encode() + content, "f")).python
    except BadInput as failure:
        assert all(finding.where.startswith("f:") and finding.fix for finding in failure.findings)


@given(st.text(st.characters(min_codepoint=1, exclude_categories=["Cs"])))
def test_a_stack_written_out_loads_as_itself(text):
    data = {**yaml.safe_load(MINIMAL), "python": "3.9", "env": {"A": text}, "run": [text]}
    stack = Stack.model_validate(data)
    written = yaml.safe_dump(stack.as_data()).encode()
    assert validate(Stack, parse_document(written, "f")) == stack
