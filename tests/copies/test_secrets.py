"""Secrets in a stack and in the files that it copies. Every value here is made up."""

import json
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from stackbuild.api import Fault, check_stacks
from stackbuild.copies.rules import content_findings
from stackbuild.secret_scan import suspect_in_file, suspects_in_text
from stackbuild.stack.python_sections import Project
from tests.support.commands import codes, run, stackbuild, write_stack
from tests.support.plans import findings_of, stack_with_shipped_lock, write_tree

VALUE = "q7Lm2Zr9Tb4Wc8Nd"
# These are put together here, so that no scanner takes this file for a leak.
TOKEN = "hf_" + VALUE * 2 + "Ab"
KEY = "-----BEGIN OPENSSH " + f"PRIVATE KEY-----\n{VALUE * 4}\n"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (".ssh/id_ed25519", KEY),
        ("deploy.txt", KEY.replace("\n", "\r\n")),
        ("account.json", json.dumps({"private_key": KEY})),
        (".aws/credentials", f"[default]\naws_secret_access_key = {VALUE}"),
        (".netrc", f"machine a.example login me password {VALUE}"),
        (".env", f"DEBUG=1\nexport WANDB_API_KEY='{VALUE}'\r\n"),
        ("PROD.ENV", f"DB_PASSWORD={VALUE}"),
        (".docker/config.json", json.dumps({"auths": {"a": {"auth": VALUE}}})),
        ("pip.conf", f"index-url = https://me:{VALUE}@index.example/simple"),
        ("train.py", f"login('{TOKEN}')"),
        ("notes.ipynb", f'"ghp_{VALUE * 2}1234"'),
        ("a [1].sh", f"KEY=sk-proj-{VALUE * 3}"),
    ],
)
def test_an_unmistakable_secret_is_an_error_and_both_fixes_work(name, content):
    write_tree("src", {name: content, "main.py": ""})
    entry = {"from": "src", "to": "/app"}
    with pytest.raises(Fault) as failure:
        findings_of(files=[entry])
    (finding,) = failure.value.findings
    assert finding.code == "secret" and name in finding.where and VALUE not in str(finding)
    pattern = yaml.safe_load(finding.fix.split("add ")[1].split(" to `exclude`")[0])
    assert not findings_of(files=[{**entry, "exclude": [pattern]}])
    waiver = yaml.safe_load(finding.fix.split("`")[-2])
    assert [one.severity for one in findings_of(files=[entry], **waiver)] == ["note"]


@pytest.mark.parametrize("options", [("genrsa", "1024"), ("genpkey", "-algorithm", "ed25519")])
def test_real_private_keys_are_found(options):
    Path("k").write_text(run("openssl", *options).stdout)
    assert suspect_in_file(Path("k")).is_certain
    Path("public").write_text(run("openssl", "pkey", "-in", "k", "-pubout").stdout)
    assert suspect_in_file(Path("public")) is None


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        (".env", "DEBUG=1\nMAX_TOKEN=512\nHF_TOKEN=\n# API_KEY=old", ["possible-secret"]),
        ("credentials.json", "{}", ["possible-secret"]),
        ("db.py", f"postgres://app:{VALUE}@localhost/db", ["possible-secret"]),
        (".env.example", "API_KEY=abc123", []),
        ("README.md", "https://user:password@proxy:8080 hf_" + "x" * 34, []),
        ("a.py", 'f"https://{user}:{secret}@{host}" "http://%s:%s@a" "ftp://a:$PW@b"', []),
        ("b.py", 'if "-----BEGIN RSA ' + 'PRIVATE KEY-----" in text: hf_hub_download()', []),
        ("links.txt", "https://a/b?X-Amz-Credential=AKIA" + VALUE.upper(), []),
        ("tokenizer.json", f"task-{VALUE * 2} https://host:8080/@user", []),
        ("c.py", "github://org:repo@sha/a https://a.example:1,b:c@d.example", []),
        ("weights.bin", f"\0{TOKEN}", []),
    ],
)
def test_sound_files_keep_building(name, content, expected):
    write_tree("src", {name: content})
    assert [one.code for one in findings_of(files=[{"from": "src", "to": "/app"}])] == expected


def test_a_waiver_covers_only_what_it_names():
    write_tree("src", {"tests/a.pem": KEY, "tests2/b.pem": KEY})
    with pytest.raises(Fault) as failure:
        findings_of(files=[{"from": "src", "to": "/app"}], waive={"secret/tests": "test keys"})
    assert [one.severity for one in failure.value.findings] == ["note", "error"]


def test_a_projects_code_is_searched_too():
    write_tree("p", {"pkg/__init__.py": TOKEN, "tests/key.pem": KEY, ".env": f"KEY={TOKEN}"})
    file = check_stacks(write_stack()).stacks[0].file
    stack = file.stack.model_copy(update={"project": Project(path="p")})
    findings = content_findings(type(file)(stack, file.path, file.document), [])
    assert [(one.code, one.where) for one in findings] == [
        ("secret", "p/pkg/__init__.py:1"),
        ("possible-secret", "p/tests/key.pem:1"),
    ]


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"env": {"PIP_INDEX_URL": "https://user:pw@index.example/simple"}}, ["secret"]),
        ({"env": {"HF_TOKEN": TOKEN}}, ["secret"]),
        ({"run": [f"echo https://me:{VALUE}@index.example > /etc/x"]}, ["secret"]),
        ({"tests": [f"python a.py --token {TOKEN}"]}, ["secret"]),
        ({"labels": {"key": TOKEN}}, ["secret"]),
        ({"source_builds": {"env": {"A": TOKEN}}}, ["secret"]),
        ({"env": {"WANDB_API_KEY": VALUE}}, ["possible-secret"]),
        ({"run": [f"DB_PASSWORD={VALUE} ./migrate"]}, ["possible-secret"]),
        (
            {"env": {"HF_TOKEN_PATH": "/run/t", "USE_AUTH": "true", "TOKENIZERS_PARALLELISM": "a"}},
            [],
        ),
        ({"command": "serve https://me:${PW}@host API_KEY=$KEY"}, []),
        ({"env": {"HF_TOKEN": TOKEN}, "waive": {"secret/env.HF_TOKEN": "it is public"}}, []),
    ],
)
def test_secrets_in_the_stack_itself(keys, expected):
    report = check_stacks(write_stack(**keys))
    assert [one.code for one in report.findings if one.severity != "note"] == expected
    assert VALUE not in "".join(map(str, report.findings))


@pytest.mark.parametrize("command", [("build",), ("bundle",), ("render", "-o", "out")])
def test_no_command_lets_a_secret_through_or_prints_it(command):
    write_tree("src", {".env": f"HF_TOKEN={TOKEN}"})
    stack = stack_with_shipped_lock(files=[{"from": "src", "to": "/app"}])
    result = stackbuild(*command, stack, "--offline", "--json", status=1)
    assert codes(json.loads(result.stdout)) == ["secret"]
    assert VALUE not in result.stdout + result.stderr


@given(st.text(':/@ \n-_=hfsk"', max_size=30), st.text(" \n\"'=(", min_size=1, max_size=2))
def test_a_token_is_found_in_any_surroundings(text, separator):
    found = suspects_in_text(f"{text}{separator}{TOKEN}{separator}{text}")
    line = f"{text}{separator}".count("\n") + 1
    assert ("a Hugging Face token", line) in [(one.what, one.line) for one in found]
