"""Describes the commands with their arguments and options, and finds incompatible changes."""

import math
from pathlib import Path

import click

from stackbuild.cli.main import cli

# Each type accepts all that the ones before it accept.
WIDENING_TYPES = ("integer", "float", "text")


def describe_commands(command=cli, parent=None, name="stackbuild"):
    """Return the parameters of every command. What is false or unset is left out."""
    context = click.Context(command, parent, **command.context_settings)
    parameters = [describe_parameter(one, context) for one in command.get_params(context)]
    described = {name: parameters}
    if isinstance(command, click.Group):
        if not command.invoke_without_command:
            parameters.append({"argument": "subcommand", "required": True})
        for child in command.list_commands(context):
            subcommand = command.get_command(context, child)
            described |= describe_commands(subcommand, context, f"{name} {child}")
    return described


def describe_parameter(parameter, context):
    if isinstance(parameter, click.Argument):
        described = {"argument": parameter.name}
    else:
        spellings = [*parameter.opts, *parameter.secondary_opts]
        described = {"option": sorted(spellings), "takes": what_it_takes(parameter)}
    described |= {
        "multiple": parameter.nargs == -1 or parameter.multiple,
        "required": parameter.required,
        "default": default_of(parameter, context),
        **accepted_values(parameter.type),
    }
    return {
        key: value for key, value in described.items() if value is not None and value is not False
    }


def what_it_takes(option):
    if option.is_flag or option.count:
        return "nothing"
    if isinstance(option.flag_value, str):
        return "optional value"
    return "value" if option.nargs == 1 else f"{option.nargs} values"


def default_of(parameter, context):
    default = parameter.get_default(context)
    if getattr(parameter, "is_flag", False):
        # A user sees only whether the flag is on, not which value stands for that.
        return default is True and parameter.flag_value is True
    if isinstance(default, Path):
        return str(default)
    if isinstance(default, tuple | list):
        return list(default) or None
    # Versions of click differ in how they say that there is no default.
    return default if isinstance(default, str | int | float) else None


def accepted_values(kind):
    if (choices := getattr(kind, "choices", None)) is not None:
        return {"choices": sorted(choices), "any_case": not kind.case_sensitive}
    limits = {"min": getattr(kind, "min", None), "max": getattr(kind, "max", None)}
    number_types = (name for name in ("integer", "float") if kind.name.startswith(name))
    return {"type": next(number_types, None), **limits}


def breaks(promised, current):
    """Yield each way in which a command line that was valid is refused or means something else."""
    for command, parameters in promised.items():
        if command not in current:
            yield f"{command}: the command is gone"
            continue
        for find in (option_breaks, argument_breaks):
            yield from (f"{command}: {problem}" for problem in find(parameters, current[command]))


def option_breaks(promised, current):
    before, now = by_spelling(promised), by_spelling(current)
    for spelling, option in before.items():
        if spelling in now:
            yield from (f"{spelling} {one}" for one in parameter_breaks(option, now[spelling]))
        else:
            yield f"{spelling} is gone"
    for spelling, option in now.items():
        if option.get("required") and before.keys().isdisjoint(option["option"]):
            yield f"{spelling} is new and required"


def by_spelling(parameters):
    return {spelling: one for one in parameters for spelling in one.get("option", ())}


def argument_breaks(promised, current):
    """Compare by position, since a user never types an argument's name."""
    before = [one for one in promised if "argument" in one]
    now = [one for one in current if "argument" in one]
    for old, new in zip(before, now, strict=False):
        yield from (f"argument {old['argument']} {one}" for one in parameter_breaks(old, new))
    for old in before[len(now) :]:
        yield f"argument {old['argument']} is gone"
    for new in now[len(before) :]:
        if new.get("required"):
            yield f"argument {new['argument']} is new and required"
        elif any(old.get("multiple") for old in before):
            yield f"argument {new['argument']} takes a value from the list before it"


def parameter_breaks(old, new):
    for key in ("takes", "default"):
        if old.get(key) != new.get(key):
            yield f"changed `{key}` from {old.get(key)!r} to {new.get(key)!r}"
    if old.get("multiple") and not new.get("multiple"):
        yield "can no longer be repeated"
    if new.get("required") and not old.get("required"):
        yield "is now required"
    if not accepts_as_much(old, new):
        yield f"accepts fewer values: it was {old}, and is {new}"


def accepts_as_much(old, new):
    if "choices" in new:
        keeps_choices = "choices" in old and set(old["choices"]) <= set(new["choices"])
        return keeps_choices and (new.get("any_case") or not old.get("any_case"))
    old_width, new_width = (WIDENING_TYPES.index(one.get("type", "text")) for one in (old, new))
    return (
        old_width <= new_width
        and new.get("min", -math.inf) <= old.get("min", -math.inf)
        and new.get("max", math.inf) >= old.get("max", math.inf)
    )
