"""Describes `stackbuild.api`, and finds incompatible changes.

Results are compared by their attributes, so a class that is not exported may be renamed or moved.
Each class is recorded once, under the shortest path to it, such as `Locked.checked.file`. That path
is only a label, to which other lines refer in angle brackets.

In a path, `()` is a call, `[]` is an item, `[0]` is a tuple's first item, and `{}` is a mapping's
value.
"""

import inspect
import types
import typing
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

from stackbuild import api
from tests.contract.signatures import describe_signature, signature_breaks

# Callers construct these and the exceptions. Other classes are only returned to them.
CONSTRUCTED = (
    "Access",
    "Cluster",
    "Event",
    "Finding",
    "Login",
    "Progress",
    "Settings",
    "Signing",
    "Volume",
)
# Their contents are not promised. Only recording uses these names.
OPAQUE = ("Document", "Facts", "Selection", "Wording")
ANYTHING = "Any"


def is_ours(kind):
    return isinstance(kind, type) and kind.__module__.partition(".")[0] == "stackbuild"


def paths_in(hint, path):
    """Yield each path into a value of this type, with a class of ours or a plain type's name."""
    origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if origin in (typing.Union, types.UnionType):
        for argument in arguments:
            yield from paths_in(argument, path)
    elif origin is typing.Literal:
        for value in arguments:
            yield from paths_in(type(value), path)
    elif isinstance(hint, typing.NewType):
        yield from paths_in(hint.__supertype__, path)
    elif origin is types.NoneType:
        yield path, "None"
    elif origin is typing.Any or not isinstance(origin, type):
        yield path, ANYTHING
    elif plain := [kind for kind in (bool, int, float, str, bytes, Path) if kind in origin.__mro__]:
        yield path, plain[0].__name__
    elif is_ours(origin):
        yield path, origin
        # A named tuple can replace a tuple.
        for position, name in enumerate(getattr(origin, "_fields", ())):
            yield from paths_in(typing.get_type_hints(origin)[name], f"{path}[{position}]")
    elif origin is tuple and arguments and Ellipsis not in arguments:
        yield path, f"tuple of {len(arguments)}"
        for position, argument in enumerate(arguments):
            yield from paths_in(argument, f"{path}[{position}]")
    elif issubclass(origin, Mapping) and arguments:
        yield path, "mapping"
        yield from paths_in(arguments[1], path + "{}")
    elif issubclass(origin, Iterable) and arguments:
        yield path, "sequence" if hasattr(origin, "__getitem__") else "iterable"
        yield from paths_in(arguments[0], f"{path}[]")
    else:
        yield path, ANYTHING


def result_type(function):
    # The hint of a context manager describes its generator, which callers never see.
    if inspect.isgeneratorfunction(getattr(function, "__wrapped__", None)):
        return typing.Any
    return typing.get_type_hints(function).get("return", typing.Any)


def grouped(pairs):
    by_path = defaultdict(list)
    for path, kind in pairs:
        if kind not in by_path[path]:
            by_path[path].append(kind)
    return dict(by_path)


def public_members(cls):
    """Return the paths into a class's attributes, and its methods' signatures."""
    hints, methods = {}, {}
    # What a class inherits from a library is that library's promise.
    own_classes = [one for one in reversed(cls.__mro__) if is_ours(one)]
    annotated = {name for one in own_classes for name in inspect.get_annotations(one)}
    for name, hint in typing.get_type_hints(cls).items():
        if name in annotated and not name.startswith("_"):
            is_constant = typing.get_origin(hint) is typing.ClassVar
            hints[name] = typing.get_args(hint)[0] if is_constant else hint
    members = {name: member for one in own_classes for name, member in vars(one).items()}
    for name, member in members.items():
        if name.startswith(("_", "model_")):
            continue
        if isinstance(member, property):
            hints[name] = result_type(member.fget)
        elif isinstance(member, cached_property):
            hints[name] = result_type(member.func)
        elif isinstance(member, types.FunctionType | classmethod | staticmethod):
            method = getattr(cls, name)
            hints[f"{name}()"] = result_type(method)
            methods[name] = describe_signature(method, is_method=inspect.isfunction(member))
    pairs = (pair for name, hint in hints.items() for pair in paths_in(hint, name))
    return grouped(pairs), methods


def describe_exception(cls):
    exported = {name: getattr(api, name) for name in sorted(api.__all__)}
    bases = [name for name, value in exported.items() if value in cls.__mro__[1:]]
    return {"status": getattr(cls, "status", None), "bases": bases}


def describe_api():
    exported = {name: getattr(api, name) for name in sorted(api.__all__)}
    labels = {value: name for name, value in exported.items() if isinstance(value, type)}
    waiting = deque(labels)

    def type_text(kind, path):
        if isinstance(kind, str):
            return kind
        if kind.__name__ in OPAQUE:
            return ANYTHING
        if kind not in labels:
            # The members of a union share their path.
            while path in labels.values():
                path += "'"
            labels[kind] = path
            waiting.append(kind)
        return f"<{labels[kind]}>"

    def as_texts(paths, prefix):
        return {
            path: " | ".join(type_text(kind, prefix + path) for kind in kinds)
            for path, kinds in paths.items()
        }

    signatures, exceptions, results, attributes, methods = {}, {}, {}, {}, {}
    for name, value in exported.items():
        if not isinstance(value, type):
            signatures[name] = describe_signature(value)
            results[name] = as_texts(grouped(paths_in(result_type(value), "()")), name)
        elif issubclass(value, Exception):
            signatures[name] = describe_signature(value)
            exceptions[name] = describe_exception(value)
        elif name in CONSTRUCTED:
            signatures[name] = describe_signature(value)
    while waiting:
        cls = waiting.popleft()
        paths, own_methods = public_members(cls)
        attributes[labels[cls]] = as_texts(paths, f"{labels[cls]}.")
        if own_methods:
            methods[labels[cls]] = own_methods
    return {
        "signatures": signatures,
        "exceptions": exceptions,
        "results": results,
        "attributes": dict(sorted(attributes.items())),
        "methods": dict(sorted(methods.items())),
    }


def breaks(promised):
    """Yield each way in which a program written against a release would now fail."""
    classes = [label for label in promised["attributes"] if label.isidentifier()]
    if gone := sorted({*promised["signatures"], *classes} - set(api.__all__)):
        yield from (f"{name} is no longer exported" for name in gone)
        return
    for name, words in promised["signatures"].items():
        current = describe_signature(getattr(api, name))
        yield from (f"{name} {problem}" for problem in signature_breaks(words, current))
    for name, old in promised["exceptions"].items():
        new = describe_exception(getattr(api, name))
        if old["status"] not in (None, new["status"]) or set(old["bases"]) - set(new["bases"]):
            yield f"{name} was {old}, and is {new}"
    comparison = Comparison(promised)
    for name, paths in promised["results"].items():
        current = grouped(paths_in(result_type(getattr(api, name)), "()"))
        yield from comparison.path_breaks(paths, current, name)
    for name in classes:
        yield from comparison.class_breaks(name, getattr(api, name), name)


class Comparison:
    """Walks a release's recorded attributes and the present types side by side."""

    def __init__(self, promised):
        self.promised = promised
        self.compared = {}

    def class_breaks(self, label, cls, place):
        if (label, cls) not in self.compared:
            # A class can lead back to itself, so it counts as unchanged while it is compared.
            self.compared[label, cls] = []
            paths, methods = public_members(cls)
            found = list(self.path_breaks(self.promised["attributes"][label], paths, f"{place}."))
            for name, words in self.promised["methods"].get(label, {}).items():
                problems = signature_breaks(words, methods.get(name, words))
                found += [f"{place}.{name} {problem}" for problem in problems]
            self.compared[label, cls] = found
        return self.compared[label, cls]

    def path_breaks(self, promised, current, prefix):
        for path, text in promised.items():
            if path not in current:
                yield f"{prefix}{path} is gone"
            elif ANYTHING not in text.split(" | "):
                yield from self.type_breaks(text.split(" | "), current[path], prefix + path)

    def type_breaks(self, old_types, new_types, place):
        """A result may have fewer possible types than before, but no new one, not even None."""
        labels = [text.strip("<>") for text in old_types if text.startswith("<")]
        for kind in new_types:
            if isinstance(kind, str):
                if kind not in old_types and not (kind == "sequence" and "iterable" in old_types):
                    yield f"{place} was {' | '.join(old_types)}, and can now be {kind}"
            elif labels:
                yield from min((self.class_breaks(one, kind, place) for one in labels), key=len)
            elif f"tuple of {len(getattr(kind, '_fields', ()))}" not in old_types:
                yield f"{place} was {' | '.join(old_types)}, and can now be {kind.__name__}"
