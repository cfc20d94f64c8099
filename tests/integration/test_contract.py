"""The released JSON keys and exit statuses of the commands that need a real image."""

import yaml

from tests.contract.json_cases import INTEGRATION_CASES
from tests.contract.json_output import case_breaks, in_process


def test_released_keys_and_statuses_remain(small, registry, name, record_property):
    # Test results are kept for each image, so other tests must not see these under `small`.
    stack = small.copy_to("copy")
    stack.write_text(yaml.safe_dump({**yaml.safe_load(stack.read_text()), "name": "contract"}))
    target = f"{registry.host}/{name}:1.0"
    results = {
        "build": (0, small.report),
        "build: push": in_process("build", stack, "--no-audit", "--push", target, "--untested"),
        "test": in_process("test", stack, "--check=versions"),
        # The mock framework cannot train, so this fails, and still prints every key.
        "build: test": in_process("build", stack, "--no-audit", "--test"),
        "bundle": in_process("bundle", stack),
    }
    assert results.keys() == set(INTEGRATION_CASES)
    problems = []
    for case, result in results.items():
        problems += case_breaks(case, result, record_property)
    assert problems == []
