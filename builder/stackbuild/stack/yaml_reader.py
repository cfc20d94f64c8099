"""Reads YAML as text, lists and mappings, and remembers the line of each value.

No scalar is converted, so an unquoted 3.10 stays "3.10".
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from stackbuild.fileio import encoding_of
from stackbuild.findings import BadInput, Finding, error

MAX_BYTES = 1 << 20
MAX_DEPTH = 20
MAX_VALUES = 20_000

KeyPath = tuple[str | int, ...]

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"
_STRAY_CHARACTERS = {
    "\t": "tab",
    "\xa0": "no-break space",
    "\u3000": "full-width space",
    "\uff1a": "full-width colon",
    "```": "Markdown fence",
}
_NULLS = ("", "~", "null", "Null", "NULL")
# Below these keys, names are the user's own and keep their letter case.
_VERBATIM_SECTIONS = ("env", "labels", "waive")


@dataclass
class Document:
    """A file's data, with the `file:line` that each value came from."""

    name: str
    data: Any = None
    places: dict[KeyPath, str] = field(default_factory=dict)
    problems: list[Finding] = field(default_factory=list)

    def where(self, *path: str | int) -> str:
        """Return the `file:line` of the value at `path`, or else of its nearest parent."""
        for length in range(len(path), -1, -1):
            if place := self.places.get(path[:length]):
                return place
        return f"{self.name}:1"

    def own_place(self, *paths: KeyPath) -> str:
        """Return the place of the first of `paths` that is set here and not in a parent file."""
        places = [self.where(*path) for path in paths]
        return next((place for place in places if place.startswith(f"{self.name}:")), places[0])


def read_document(path: Path, name: str | None = None) -> Document:
    """Read a YAML file. Messages call it `name`, which is its path by default."""
    name = name or str(path)
    try:
        with path.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
    except OSError as cause:
        message = f"cannot be read: {cause.strerror}"
        raise BadInput(error("unreadable", message, "check the path", name)) from cause
    return parse_document(content, name)


def parse_document(content: bytes, name: str) -> Document:
    """Parse YAML. Raises `BadInput` for invalid syntax or encoding, or input over the limits."""
    if content[257:262] == b"ustar" or content.startswith(b"\x1f\x8b"):
        fix = "give a YAML file; `build` also accepts a bundle, but not a compressed one"
        raise BadInput(error("encoding", "this is an archive", fix, name))
    if len(content) > MAX_BYTES:
        fix = "keep it short: move scripts and data into files of their own"
        raise BadInput(error("input-limit", "the file is larger than 1 MiB", fix, name))
    text = _decode(content, name)
    try:
        return _Reader(name, yaml.parse(text, _LOADER)).read()
    except yaml.MarkedYAMLError as cause:
        line = cause.problem_mark.line + 1 if cause.problem_mark else 1
        if "nesting" in str(cause.problem):
            # libyaml looks ahead, so it may reach its own nesting limit before ours.
            raise BadInput(
                error("input-limit", _TOO_DEEP, "flatten it", f"{name}:{line}")
            ) from cause
        fix = _syntax_fix("\n".join(text.split("\n")[max(line - 2, 0) : line]))
        context = ""
        if cause.context and cause.context_mark:
            context = f" ({cause.context} that starts on line {cause.context_mark.line + 1})"
        message = f"not valid YAML: {cause.problem}{context}"
        raise BadInput(error("yaml-syntax", message, fix, f"{name}:{line}")) from cause
    except yaml.YAMLError as cause:
        control = yaml.reader.Reader.NON_PRINTABLE.search(text)
        line = text.count("\n", 0, control.start() if control else 0) + 1
        message = "not valid YAML: it contains a control character"
        raise BadInput(error("yaml-syntax", message, "remove it", f"{name}:{line}")) from cause


def _syntax_fix(lines: str) -> str:
    """Return the fix for a syntax error, naming any invisible or look-alike character."""
    for characters, name in _STRAY_CHARACTERS.items():
        if characters in lines:
            return f"replace or remove the {name}"
    return "indent with spaces, close each bracket and quote, and quote values containing ': '"


def _decode(content: bytes, name: str) -> str:
    try:
        return content.decode(encoding_of(content) or "utf-8")
    except UnicodeDecodeError as cause:
        line = content.count(b"\n", 0, cause.start) + 1
        message, fix = "not UTF-8, UTF-16 or GBK text", "save the file as UTF-8"
        raise BadInput(error("encoding", message, fix, f"{name}:{line}")) from cause


@dataclass(frozen=True)
class _Node:
    """A value as it is written. A mapping's `items` alternate between keys and values."""

    event: Any
    items: Sequence[_Node] = ()

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.event, yaml.MappingStartEvent)

    @property
    def is_list(self) -> bool:
        return isinstance(self.event, yaml.SequenceStartEvent)

    @property
    def is_null(self) -> bool:
        is_plain = isinstance(self.event, yaml.ScalarEvent) and not self.event.style
        return is_plain and self.event.value in _NULLS


class _Reader:
    """Builds data from parser events, so that limits apply before anything large is built.

    An anchored value is converted for each place that uses it, since the place decides whether
    its keys keep their case.
    """

    def __init__(self, name: str, events: Iterator[Any]) -> None:
        self._document = Document(name)
        self._events = events
        self._anchors: dict[str, _Node] = {}
        self._written = 0
        self._values = 0
        self._characters = 0

    def read(self) -> Document:
        seen_document = False
        for event in self._events:
            if not isinstance(event, yaml.DocumentStartEvent):
                continue
            data = self._value(self._node(next(self._events), 0), ())
            if data is None:
                continue
            if seen_document:
                message = "the file has a second YAML document"
                raise self._refuse("yaml-syntax", message, "remove this `---`", event)
            self._document.data, seen_document = data, True
        return self._document

    def _place(self, event: Any) -> str:
        return f"{self._document.name}:{event.start_mark.line + 1}"

    def _refuse(self, code: str, message: str, fix: str, event: Any) -> BadInput:
        return BadInput(*self._document.problems, error(code, message, fix, self._place(event)))

    def _count(self, event: Any, depth: int) -> None:
        self._values += 1
        self._characters += len(getattr(event, "value", ""))
        self._check_limits(event, depth)

    def _check_limits(self, event: Any, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise self._refuse("input-limit", _TOO_DEEP, "flatten it", event)
        if max(self._written, self._values) > MAX_VALUES or self._characters > MAX_BYTES:
            message = f"more than {MAX_VALUES:,} values or 1 MiB of text, with aliases expanded"
            raise self._refuse("input-limit", message, "use fewer values and aliases", event)

    def _node(self, event: Any, depth: int) -> _Node:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                message = f"the alias *{event.anchor} does not refer to a complete earlier value"
                raise self._refuse("yaml-syntax", message, "define it first, or quote it", event)
            return self._anchors[str(event.anchor)]
        self._written += 1
        self._check_limits(event, depth)
        if event.tag and event.tag != "tag:yaml.org,2002:str":
            message = f"the tag {event.tag} is not supported"
            raise self._refuse("yaml-syntax", message, "remove it, or quote the value", event)
        items = []
        if not isinstance(event, yaml.ScalarEvent):
            while not isinstance(item := next(self._events), yaml.CollectionEndEvent):
                items.append(self._node(item, depth + 1))
        node = _Node(event, items)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _value(self, node: _Node, path: KeyPath) -> Any:
        self._document.places.setdefault(path, self._place(node.event))
        self._count(node.event, len(path))
        if node.is_list:
            return [self._value(item, (*path, index)) for index, item in enumerate(node.items)]
        if not node.is_mapping:
            return None if node.is_null and not _keeps_text(path) else node.event.value
        mapping = {}
        for name, (key, value) in self._entries(node, path, len(path)).items():
            self._document.places.setdefault((*path, name), self._place(key.event))
            mapping[name] = self._value(value, (*path, name))
        # A key with nothing after it means the same as no key.
        return {name: value for name, value in mapping.items() if value is not None}

    def _entries(self, node: _Node, path: KeyPath, depth: int) -> dict[str, tuple[_Node, _Node]]:
        """Return the keys and values of a mapping by name, with those that `<<` merges into it."""
        own: dict[str, tuple[_Node, _Node]] = {}
        for key, value in zip(node.items[::2], node.items[1::2], strict=True):
            if key.is_mapping or key.is_list:
                fix = "quote the value if it starts with a brace or a bracket"
                raise self._refuse("yaml-syntax", "a key must be plain text", fix, key.event)
            self._count(key.event, depth)
            name = key.event.value if _keeps_case(path) else key.event.value.lower()
            if name in own:
                message = f"`{name}` is already set at {self._place(own[name][0].event)}"
                problem = error(
                    "duplicate-key", message, "keep one of them", self._place(key.event)
                )
                if problem not in self._document.problems:
                    self._document.problems.append(problem)
            own.setdefault(name, (key, value))
        if "<<" not in own:
            return own
        key, value = own.pop("<<")
        merged: dict[str, tuple[_Node, _Node]] = {}
        for source in value.items if value.is_list or value.is_null else [value]:
            if not source.is_mapping:
                message = "`<<` takes a mapping, or a list of mappings"
                fix = "write `<<: *NAME` or `<<: [*FIRST, *SECOND]`"
                raise self._refuse("yaml-syntax", message, fix, key.event)
            self._count(source.event, depth)
            # In a list, an earlier mapping takes precedence.
            for name, entry in self._entries(source, path, depth + 1).items():
                merged.setdefault(name, entry)
        return merged | own


def _keeps_case(path: KeyPath) -> bool:
    """Return whether the keys of the mapping at `path` are names in which case matters."""
    return path[-1:] == ("env",) or _keeps_text((*path, ""))


def _keeps_text(path: KeyPath) -> bool:
    return len(path) == 2 and path[0] in _VERBATIM_SECTIONS
