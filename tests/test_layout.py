"""The structure that docs/architecture.md describes."""

import ast
import graphlib
from collections import defaultdict
from pathlib import Path

import pytest

from stackbuild import api, resources
from stackbuild.cli.main import cli

MODULES = {
    ".".join(path.relative_to(resources.PACKAGE).with_suffix("").parts): ast.parse(path.read_text())
    for path in resources.PACKAGE.rglob("*.py")
}


def imports_of(tree):
    """Return the modules of ours that a module imports, inside functions too."""
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            names |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
        elif isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
    ours = {name.removeprefix("stackbuild.") for name in names if name.startswith("stackbuild.")}
    return ours & MODULES.keys()


def imports_by_package():
    graph = defaultdict(set)
    for name, tree in MODULES.items():
        own = name.split(".")[0]
        graph[own] |= {other.split(".")[0] for other in imports_of(tree)} - {own}
    return graph


def test_no_module_imports_itself_through_others():
    graph = {name: imports_of(tree) for name, tree in MODULES.items()}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(graph)


def test_no_package_imports_itself_through_others():
    graph = imports_by_package()
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(graph)


def test_the_lowest_packages_know_nothing_above_them():
    graph = imports_by_package()
    assert graph["oci"] <= {"fileio"}
    assert graph["stack"] <= {"oci", "fileio", "findings", "platforms", "resources"}


@pytest.mark.parametrize(
    ("package", "users"), [("cli", {"__main__"}), ("commands", {"api", "cli"})]
)
def test_the_highest_packages_have_no_other_users(package, users):
    assert {name for name, used in imports_by_package().items() if package in used} == users


@pytest.mark.parametrize("package", ["accelerators", "check", "facts", "plan"])
def test_checking_and_planning_use_no_network(package):
    assert not imports_by_package()[package] & {"fetch", "net", "registry", "resolve", "workspace"}


def test_each_command_has_its_own_modules():
    for name in cli.list_commands(None):
        module = "import_" if name == "import" else name
        assert f"cli.{module}" in MODULES
        # Shell completion is click's, and has no function in the API.
        assert f"commands.{module}" in MODULES or name == "completion"
    functions = (getattr(api, name) for name in api.__all__ if name.islower())
    homes = {function.__module__.split(".")[1] for function in functions}
    assert homes == {"commands", "settings"}


def test_no_package_has_a_name_that_tools_skip():
    directories = {path.parent.name for path in resources.PACKAGE.rglob("*.py")}
    assert not directories & {"build", "dist"}


def test_tests_mirror_the_packages_and_do_not_import_each_other():
    tests = Path(__file__).parent
    directories = {path.parent.name for path in tests.glob("*/test_*.py")}
    assert directories - imports_by_package().keys() == {"contract", "integration"}
    for path in tests.rglob("*.py"):
        imports = (
            n for n in ast.walk(ast.parse(path.read_text())) if isinstance(n, ast.ImportFrom)
        )
        assert not [node.module for node in imports if ".test_" in node.module], path


# The attributes and variables that hold text for the user.
MESSAGES = {
    "message",
    "fix",
    "detail",
    "reason",
    "problem",
    "missing",
    "summary",
    "sandbox_problem",
}
TEXT_METHODS = {"startswith", "endswith", "replace", "removeprefix", "removesuffix", "partition"}
REGEX_FUNCTIONS = {"search", "match", "fullmatch", "findall", "sub"}


def is_message(node):
    """Return whether an expression is one of our messages, or the text of one of our errors."""
    if isinstance(node, ast.Call) and ast.unparse(node.func) == "str":
        return ast.unparse(node.args[0]) in ("failure", "problem", "refusal")
    return getattr(node, "attr", getattr(node, "id", None)) in MESSAGES


def is_text(node):
    constants = node.elts if isinstance(node, ast.Tuple) else [node]
    return any(isinstance(one, ast.Constant) and isinstance(one.value, str) for one in constants)


def parsed_messages(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Compare):
            sides = [node.left, *node.comparators]
            if any(map(is_message, sides)) and any(map(is_text, sides)):
                yield ast.unparse(node)
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            is_method = node.func.attr in TEXT_METHODS and is_message(node.func.value)
            if is_method or (node.func.attr in REGEX_FUNCTIONS and any(map(is_message, node.args))):
                yield ast.unparse(node)


def test_no_code_parses_our_own_messages():
    found = {name: [*parsed_messages(tree)] for name, tree in MODULES.items()}
    assert {name: texts for name, texts in found.items() if texts} == {}


@pytest.mark.parametrize(
    "code",
    [
        "finding.message.replace('this stack', 'the source')",
        "str(failure).endswith('not found')",
        "'/stubs/' in detail",
        "str(problem) in ('it is empty',)",
        "re.sub(pattern, words, fix)",
    ],
)
def test_the_search_for_parsed_messages_finds_them(code):
    assert list(parsed_messages(ast.parse(code)))
