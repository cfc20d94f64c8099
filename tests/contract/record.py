"""Records what a release promises: python -m tests.contract.record VERSION

It runs the JSON cases through pytest, so it needs what the integration tests need.
"""

import argparse
import sys

import pytest

from tests.contract.command_line import describe_commands
from tests.contract.python_interface import describe_api
from tests.contract.releases import RELEASED, as_text

FILES = ("commands.json", "json-keys.json", "api.json")
TESTS_WITH_CASES = (
    "contract/test_json.py::test_released_keys_and_statuses_remain",
    "integration/test_contract.py",
)


class OutputCollector:
    """A pytest plugin that keeps what the tests pass to `record_property`."""

    def __init__(self):
        self.outputs = {}
        self.skipped = []

    def pytest_runtest_logreport(self, report):
        self.outputs.update(report.user_properties)
        if report.skipped:
            self.skipped.append(report.nodeid)


def collect_outputs():
    collector = OutputCollector()
    tests = [f"{RELEASED.parent}/{test}" for test in TESTS_WITH_CASES]
    if pytest.main(["-q", "-rfEs", *tests], plugins=[collector]) or collector.skipped:
        sys.exit("nothing was recorded, since a case failed or was skipped")
    return dict(sorted(collector.outputs.items()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("version", help="the release, such as 0.3.0")
    directory = RELEASED / parser.parse_args().version
    if any((directory / name).exists() for name in FILES):
        sys.exit(f"{directory} is already recorded, and a release's files are never changed")
    contents = (describe_commands(), collect_outputs(), describe_api())
    directory.mkdir(exist_ok=True)
    for name, content in zip(FILES, contents, strict=True):
        (directory / name).write_text(as_text(content) + "\n")
        print(f"wrote {directory / name}")


if __name__ == "__main__":
    main()
