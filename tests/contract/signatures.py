"""Describes a signature as a list of words, and finds calls that no longer bind as they did."""

import inspect
from inspect import Parameter
from typing import NamedTuple

from stackbuild import api

# Stands for a default that is computed, or that is a server's address, which may move.
ANY_DEFAULT = "..."


class Described(NamedTuple):
    """A signature's parameters. `defaults` has None for each required one."""

    positional: list
    keywords: list
    defaults: dict
    has_star_args: bool


def describe_signature(function, is_method=False):
    """Return the parameters as Python writes them, such as ["stack", "*", "check=False"]."""
    parameters = list(inspect.signature(function).parameters.values())
    if is_method:
        del parameters[0]
    if hasattr(function, "model_fields"):
        parameters = model_parameters(function)
    if function is api.build_and_push:
        parameters = with_build_options(parameters)
    words = []
    for parameter in parameters:
        has_star = any(word.startswith("*") for word in words)
        if parameter.kind is Parameter.KEYWORD_ONLY and not has_star:
            words.append("*")
        words.append(describe_parameter(parameter))
    if count := sum(one.kind is Parameter.POSITIONAL_ONLY for one in parameters):
        words.insert(count, "/")
    return words


def model_parameters(model):
    """Read a pydantic model's fields, since its signature is `**data` until it is first used."""
    parameters = []
    for name, field in model.model_fields.items():
        default = Parameter.empty if field.is_required() else field.default_factory or field.default
        parameters.append(Parameter(field.alias or name, Parameter.KEYWORD_ONLY, default=default))
    return parameters


def with_build_options(parameters):
    """Replace `**options` with the keywords that it passes on to `build_stacks`."""
    if parameters[-1].kind is not Parameter.VAR_KEYWORD:
        return parameters
    own = {"on_layer", *(one.name for one in parameters)}
    of_build = inspect.signature(api.build_stacks).parameters.values()
    keywords = [one for one in of_build if one.kind is Parameter.KEYWORD_ONLY]
    return parameters[:-1] + [one for one in keywords if one.name not in own]


def describe_parameter(parameter):
    default = parameter.default
    if default is Parameter.empty:
        return str(parameter.replace(annotation=Parameter.empty))
    is_literal = default is None or isinstance(default, str | int | float | tuple | list | dict)
    if not is_literal or "://" in repr(default):
        return f"{parameter.name}={ANY_DEFAULT}"
    return f"{parameter.name}={default!r}"


def parse(words):
    positional, keywords, defaults = [], [], {}
    after_star = has_star_args = False
    for word in words:
        if word == "/":
            keywords.clear()
        elif not word.startswith("*"):
            name, _, default = word.partition("=")
            defaults[name] = default or None
            keywords.append(name)
            if not after_star:
                positional.append(name)
        elif not word.startswith("**"):
            after_star, has_star_args = True, word != "*"
    return Described(positional, keywords, defaults, has_star_args)


def takes_any_keyword(words):
    return any(word.startswith("**") for word in words)


def signature_breaks(promised, current):
    old, new = parse(promised), parse(current)
    # The name that each old parameter has now: one that is only positional may be renamed.
    successors = {name: name for name in old.keywords}
    for name in old.keywords:
        if name not in new.keywords:
            yield f"no longer takes the keyword {name}"
    for position, name in enumerate(old.positional):
        if position >= len(new.positional):
            if not new.has_star_args:
                yield f"no longer takes {name} by position"
            continue
        successor = new.positional[position]
        successors.setdefault(name, successor)
        if successor != successors[name] and successor in new.keywords:
            yield f"takes {successor} in the position of {name}"
    if old.has_star_args and (not new.has_star_args or len(new.positional) > len(old.positional)):
        yield "no longer takes the same list of positional arguments"
    if takes_any_keyword(promised) and not takes_any_keyword(current):
        yield "no longer takes arbitrary keywords"
    yield from default_breaks(old, new, successors)


def default_breaks(old, new, successors):
    old_defaults = {successors[name]: old.defaults[name] for name in successors}
    for name, default in new.defaults.items():
        if name not in old_defaults:
            if default is None:
                yield f"has the new required parameter {name}"
        elif old_defaults[name] is not None and default is None:
            yield f"now requires {name}"
        elif old_defaults[name] not in (None, ANY_DEFAULT, default):
            yield f"changed the default of {name} from {old_defaults[name]} to {default}"
