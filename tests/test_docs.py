"""The reference tables of the manual, against the code."""

import re
import sys
from pathlib import Path

import click
import pytest
import yaml

from stackbuild import api, resources
from stackbuild.check.checked import check_stack
from stackbuild.cli.main import cli
from stackbuild.explain.signatures import load_signatures
from stackbuild.facts.tables import Facts
from stackbuild.stack.accelerator_sections import Cuda
from stackbuild.stack.model import Stack
from tests.support.commands import REPOSITORY, run, stackbuild

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]


def rows(page):
    """Each table row, by the first word of its first cell."""
    text = (REPOSITORY / "docs" / page).read_text()
    found = {}
    for row, name in re.findall(r"^(\| `([\w-]+).*)$", text, re.MULTILINE):
        found.setdefault(name, row)
    return found


def test_every_code_is_explained():
    paths = (*resources.PACKAGE.rglob("*.py"), *resources.TEMPLATES.glob("*.py"))
    source = "".join(path.read_text() for path in paths)
    source = re.sub(r"\((?:error|warning|note) if [^()]* else \w+\)\(", "error(", source)
    call = (
        r"\b(?:(?:error|warning|note|mismatch|_refuse)\(\s*(?:[\w.\[\]]+,\s*)?"
        r'|say\(\S+, )"([a-z-]+)"'
    )
    assert set(re.findall(call, source)) == set(rows("findings.md"))


def test_every_key_is_explained():
    assert set(Stack.model_fields) <= set(rows("stack-file.md"))
    assert set(Cuda.model_fields) - {"nccl"} <= set(rows("cuda.md"))
    assert set(api.Settings.model_fields) == set(rows("settings.md"))


@pytest.mark.parametrize("name", cli.list_commands(None))
def test_every_option_is_listed(name):
    options = [p for p in cli.get_command(None, name).params if isinstance(p, click.Option)]
    expected = {option.opts[-1] for option in options} - {"--json"}
    assert set(re.findall(r"`(--[\w-]+)", rows("commands.md")[name])) == expected


def test_every_option_of_prune_is_listed():
    (row,) = re.findall(
        r"^\| `cache prune` .*--.*", (REPOSITORY / "docs/commands.md").read_text(), re.M
    )
    expected = {
        option.opts[-1] for option in cli.get_command(None, "cache").commands["prune"].params
    }
    assert set(re.findall(r"`(--[\w-]+)", row)) == expected - {"--json"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_examples(page):
    text = page.read_text()
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / target).exists()
    for example in re.findall(r"```yaml\n(.*?)```", text, re.DOTALL):
        data = yaml.load(example, yaml.BaseLoader)
        if "format" in data:
            assert Facts.model_validate(data).keys_set()
            continue
        pins = {"python": "3.9", "framework": {"name": "paddle", "version": "2.6.2"}}
        assert Stack.model_validate({**pins, **data}).python


def test_the_cuda_examples_pass_check(tmp_path):
    examples = re.findall(
        r"```yaml\n(.*?)```", (REPOSITORY / "docs/cuda.md").read_text(), re.DOTALL
    )
    assert len(examples) == 2
    for example in examples:
        (tmp_path / "a.yaml").write_text(f"{example}platforms: [amd64]")
        assert check_stack(tmp_path / "a.yaml").findings == ()


def test_every_fault_of_explain_is_listed():
    listed = rows("explain.md")
    for fault in load_signatures().faults.values():
        assert listed[fault.code] == f"| `{fault.code}` | {fault.verdict} | {fault.message} |"


def test_every_function_is_listed_with_its_result():
    functions = {name: getattr(api, name) for name in api.__all__ if name.islower()}
    listed = rows("python.md")
    for name, function in functions.items():
        result = function.__annotations__["return"].partition("[")[0]
        assert listed[name].endswith(f"| `{result}` |")


def test_the_python_reference_is_generated_from_the_present_code():
    run(sys.executable, REPOSITORY / "scripts/generate-python-docs.py", "--check")


def test_the_readme_names_every_page():
    assert {f"docs/{page.name}" for page in PAGES[1:]} <= set(
        re.findall(r"docs/[\w.-]+", PAGES[0].read_text())
    )


def test_the_readme_shows_the_real_output_of_its_stack():
    text = PAGES[0].read_text()
    stack = re.search(r"```yaml\n(.*?)```", text, re.DOTALL)[1]
    command, output = re.search(
        r"```console\n\$ stackbuild (.*?)\n(.*?)```", text, re.DOTALL
    ).groups()
    # The default build of torch is not the same on every host.
    Path("train.yaml").write_text(f"{stack}platforms: [amd64]\n")
    assert stackbuild(*command.split(), status=1).stderr == output
    Path("train.yaml").write_text(re.sub(r"cudnn: \S+ ", "", Path("train.yaml").read_text()))
    assert check_stack("train.yaml").findings == ()


def test_the_architecture_names_types_that_exist():
    text = (REPOSITORY / "docs/architecture.md").read_text()
    types = re.findall(r"^\| (`[A-Z].*`) \| `([\w/]+\.py)` \|", text, re.MULTILINE)
    assert len(types) > 10
    for names, path in types:
        source = (resources.PACKAGE / path).read_text()
        for name in re.findall(r"\w+", names):
            assert re.search(rf"^(class {name}\b|{name} = )", source, re.MULTILINE), name
