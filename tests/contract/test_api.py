"""A program written against a release's `stackbuild.api` still works."""

from dataclasses import make_dataclass
from typing import NamedTuple

import pytest

from stackbuild import api
from tests.contract.python_interface import Comparison, breaks, grouped, paths_in
from tests.contract.releases import for_each_release
from tests.contract.signatures import describe_signature, signature_breaks
from tests.support.commands import write_stack


@for_each_release("api.json")
def test_released_functions_and_classes_still_work(promised):
    assert sorted(set(breaks(promised))) == []


def test_check_stacks_takes_an_iterable_by_position_and_by_keyword():
    """A signature alone does not show whether an argument is one stack or several."""
    paths = [write_stack("first.yaml"), write_stack("second.yaml")]
    for report in (
        api.check_stacks(paths),
        api.check_stacks(iter(paths)),
        api.check_stacks(stacks=paths),
    ):
        assert [checked.file.stack.name for checked in report.stacks] == ["first", "second"]


def test_a_task_is_a_context_manager_that_gives_a_function():
    with api.Progress().task("download", 10) as advance:
        advance(10)


@pytest.mark.parametrize("name", ["StackbuildError", "Fault", "BadInput", "Unavailable"])
def test_errors_have_their_findings(name):
    """The constructor sets this attribute, so no type hint shows it."""
    finding = api.Finding("usage", "error", "it is wrong", "correct it")
    assert list(getattr(api, name)(finding).findings) == [finding]


@pytest.mark.parametrize(
    ("before", "after", "is_compatible"),
    [
        (lambda a: 0, lambda a, b=1, *, c=2: 0, True),
        (lambda a: 0, lambda a, *more: 0, True),
        (lambda a: 0, lambda *more, a=None: 0, True),
        (lambda a, /: 0, lambda b: 0, True),
        (lambda *, a, b: 0, lambda b, a=1: 0, True),
        (lambda a: 0, lambda b: 0, False),
        (lambda a: 0, lambda a, /: 0, False),
        (lambda a: 0, lambda *, a: 0, False),
        (lambda a: 0, lambda a, *, b: 0, False),
        (lambda a, b: 0, lambda b, a: 0, False),
        (lambda a=1: 0, lambda a: 0, False),
        (lambda a=1: 0, lambda a=2: 0, False),
        (lambda *more: 0, lambda a=1, *more: 0, False),
        (lambda *, a=1: 0, lambda **options: 0, False),
    ],
)
def test_which_signatures_are_compatible(before, after, is_compatible):
    problems = list(signature_breaks(describe_signature(before), describe_signature(after)))
    assert (problems == []) == is_compatible, problems


def as_ours(cls):
    cls.__module__ = "stackbuild.api"
    return cls


def result(**fields):
    return as_ours(make_dataclass("Renamed", fields.items()))


def named_tuple(**fields):
    return as_ours(NamedTuple("Named", fields.items()))


@pytest.mark.parametrize(
    ("hint", "is_compatible"),
    [
        (tuple[result(name=str, added=int), int], True),
        (named_tuple(first=result(name=str), second=int), True),
        (named_tuple(first=result(name=str), second=int, third=int), False),
        (tuple[result(title=str), int], False),
        (tuple[result(name=str | None), int], False),
        (tuple[result(name=str), str], False),
    ],
)
def test_which_results_are_compatible(hint, is_compatible):
    comparison = Comparison({"attributes": {"Old": {"name": "str"}}, "methods": {}})
    promised = {"()": "tuple of 2", "()[0]": "<Old>", "()[1]": "int"}
    problems = list(comparison.path_breaks(promised, grouped(paths_in(hint, "()")), "example"))
    assert (problems == []) == is_compatible, problems
