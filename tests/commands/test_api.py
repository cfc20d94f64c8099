"""Rules that every function of the public interface must follow."""

import inspect
import shlex
import typing
from collections.abc import Iterable
from pathlib import Path

import pytest

from stackbuild import api
from tests.contract.python_interface import OPAQUE, paths_in, public_members, result_type
from tests.support.commands import write_stack
from tests.support.small_images import write_smoke_report, write_trainer

EXPORTED = [getattr(api, name) for name in api.__all__]
FUNCTIONS = [value for value in EXPORTED if not isinstance(value, type)]


def test_every_type_that_a_caller_can_reach_is_exported():
    kinds = {kind for function in FUNCTIONS for _, kind in paths_in(result_type(function), "")}
    for cls in (value for value in EXPORTED if isinstance(value, type)):
        kinds |= {kind for found in public_members(cls)[0].values() for kind in found}
    classes = {kind for kind in kinds if isinstance(kind, type) and kind.__name__ not in OPAQUE}
    assert classes - set(EXPORTED) == set()


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__name__)
def test_parameters_are_named_and_take_one_value_for_several(function):
    parameters = inspect.signature(function).parameters.values()
    assert inspect.Parameter.VAR_KEYWORD not in [parameter.kind for parameter in parameters]
    for name, hint in typing.get_type_hints(function).items():
        choices = {hint, *typing.get_args(hint)} if name != "return" else set()
        for choice in choices:
            origin, items = typing.get_origin(choice), typing.get_args(choice)
            if isinstance(origin, type) and issubclass(origin, Iterable) and items == (str,):
                assert str in choices, name
        assert Path not in choices or str in choices, name


def test_a_lone_string_is_one_item(workspace):
    (checked,) = api.check_stacks("paddle-2.6-cpu").stacks
    assert checked.stack.name == "paddle-2.6-cpu"
    command = api.command_for_a_server("torch-2.7-cuda12.6", "nvidia-smi", env="DEBUG", cards=1)
    assert shlex.split(command)[-4:] == [
        "--env=NVIDIA_VISIBLE_DEVICES=1",
        "--env=DEBUG",
        "torch-2.7-cuda12.6",
        "nvidia-smi",
    ]
    assert "--env=A=b" in api.command_for_a_server("paddle-2.6-cpu", env={"A": "b"})
    write_smoke_report(write_trainer(workspace)["amd64"], "smoke.json")
    settings = workspace.settings
    assert len(api.image_evidence("image.tar", add="smoke.json", settings=settings).records) == 1
    audit = api.audit_image("image.tar", gpus="A100", settings=settings)
    assert "unknown-gpu" not in [finding.code for finding in audit.findings]


def test_update_takes_one_name(mirror):
    stack = write_stack()
    api.lock_stack(stack)
    mirror.add_wheel("pip", "24.0")
    (part,) = api.lock_stack(stack, update="pip").lock.platforms.values()
    assert part.wheel_versions["pip"] == "24.0"
