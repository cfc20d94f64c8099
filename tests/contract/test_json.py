"""Each command still prints the JSON keys, and exits with the status, that a release did."""

import inspect

import pytest

from tests.contract.command_line import by_spelling, describe_commands
from tests.contract.json_cases import CASES, INTEGRATION_CASES
from tests.contract.json_output import breaks, case_breaks, describe_output
from tests.contract.releases import for_each_release, recorded


@pytest.mark.usefixtures("publishing")
@pytest.mark.parametrize("case", CASES)
def test_released_keys_and_statuses_remain(case, request, record_property):
    run = CASES[case]
    fixtures = map(request.getfixturevalue, inspect.signature(run).parameters)
    assert case_breaks(case, run(*fixtures), record_property) == []


@for_each_release("json-keys.json")
def test_every_released_case_is_still_run(promised):
    assert promised.keys() - {*CASES, *INTEGRATION_CASES} == set()


def test_every_recorded_release_has_all_three_files():
    """A test with no file to read would only be skipped."""
    versions = recorded("commands.json").keys()
    assert versions and versions == recorded("json-keys.json").keys() == recorded("api.json").keys()


def commands_without_a_case(commands, cases):
    with_json = {name for name in commands if "--json" in by_spelling(commands[name])}
    return with_json - {f"stackbuild {case.partition(':')[0]}" for case in cases}


def test_every_command_with_json_has_a_case():
    assert commands_without_a_case(describe_commands(), [*CASES, *INTEGRATION_CASES]) == set()


def test_every_release_recorded_a_success_for_each_command_with_json():
    outputs = recorded("json-keys.json")
    for version, commands in recorded("commands.json").items():
        successes = [case for case, output in outputs[version].items() if output["status"] == 0]
        assert commands_without_a_case(commands, successes) == set(), version


@pytest.mark.parametrize(
    ("status", "output", "is_compatible"),
    [
        (0, {"images": [{"size": 2.5, "tag": "a", "added": 1}], "added": 1}, True),
        (0, {"images": [{"size": None, "tag": None}]}, True),
        (1, {"images": [{"size": 1, "tag": None}]}, False),
        (0, {"images": [{"size": "1", "tag": None}]}, False),
        (0, {"images": [{"size": 1}]}, False),
        (0, {"images": []}, False),
    ],
)
def test_which_outputs_are_compatible(status, output, is_compatible):
    promised = describe_output(0, {"images": [{"size": 1, "tag": None}]})
    problems = list(breaks(promised, describe_output(status, output)))
    assert (problems == []) == is_compatible, problems
