"""A command line that a release accepted is still accepted, with the same defaults."""

import click
import pytest

from tests.contract.command_line import breaks, describe_commands
from tests.contract.releases import for_each_release


@for_each_release("commands.json")
def test_released_commands_and_options_still_work(promised):
    assert list(breaks(promised, describe_commands())) == []


def described(*parameters):
    return describe_commands(click.Command("example", params=list(parameters)))


def option(*spellings, **settings):
    return click.Option(spellings or ["--name"], **settings)


@pytest.mark.parametrize(
    ("before", "after", "is_compatible"),
    [
        ([], [option()], True),
        ([], [option(required=True)], False),
        ([], [click.Argument(["a"], required=False)], True),
        ([], [click.Argument(["a"])], False),
        ([click.Argument(["a"])], [click.Argument(["b"], nargs=-1)], True),
        ([click.Argument(["a"])], [], False),
        ([option("-n", "--name")], [option()], False),
        ([option()], [option(is_flag=True)], False),
        ([option()], [option(required=True)], False),
        ([option(multiple=True)], [option()], False),
        ([option(default=0)], [option(default=1)], False),
        ([option(type=click.IntRange(0))], [option(type=click.IntRange(1))], False),
        ([option(type=click.Choice(["a"]))], [option(type=click.Choice(["a", "b"]))], True),
        ([option(type=click.Choice(["a", "b"]))], [option(type=click.Choice(["a"]))], False),
        ([option()], [option(type=click.Choice(["a"]))], False),
    ],
)
def test_which_changes_are_compatible(before, after, is_compatible):
    problems = list(breaks(described(*before), described(*after)))
    assert (problems == []) == is_compatible, problems
