"""Reads the pip, conda and apt commands in a line of shell, as a Dockerfile or cog.yaml has it."""

from __future__ import annotations

import os
import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from stackbuild.importing import names
from stackbuild.importing.conda import Spec, parse_spec
from stackbuild.importing.environment import Environment, not_carried
from stackbuild.importing.requirements import RequirementsReader
from stackbuild.project.metadata import has_project
from stackbuild.project.requirement_lines import INDEX_OPTIONS
from stackbuild.project.text import Texts
from stackbuild.secrets import without_secrets

_PIP = re.compile(r"(\S*python[\d.]* -m |uv )?\S*pip[\d.]* (-\S+ )*install\b")
_APT = re.compile(r"apt(-get)? (\S+ )*?install\b")
_CONDA = re.compile(r"\S*(conda|mamba) (-\S+ )*(install|create)\b")
# These only tidy up or prepare for an installation, which a stack has no need of.
_NEEDLESS = re.compile(
    r"apt(-get)? (-\S+ )*(update|upgrade|clean|autoremove|autoclean)|rm |cd |set |ldconfig|true$"
    r"|\S*(conda|mamba) (clean|init|update)|\S*pip[\d.]* (cache|config)"
)
_PIP_VALUE_OPTIONS = (
    *("-r", "--requirement", "-c", "--constraint", "-e", "--editable", "-f", "--find-links"),
    *INDEX_OPTIONS,
)
_OTHER_VALUE_OPTIONS = (
    *(
        "--trusted-host",
        "--timeout",
        "--default-timeout",
        "--retries",
        "--progress-bar",
        "--python",
    ),
    *("--no-binary", "--only-binary", "--target", "--prefix", "--cache-dir", "--upgrade-strategy"),
    *("--global-option", "--config-settings", "--root-user-action", "--index-strategy", "--proxy"),
    *("-C", "-t", "-o", "-n", "-p", "-c", "--name", "--channel", "--file"),
)


class ShellReader:
    """Adds what a series of commands installs. Their relative paths start from `context`."""

    def __init__(self, environment: Environment, texts: Texts, context: Path) -> None:
        self.conda_specs: list[Spec] = []
        self._environment = environment
        self._pip = RequirementsReader(environment, texts)
        self._context = context
        # The address of each repository that was cloned, by the name of its directory.
        self._clones: dict[str, str] = {}
        self._directory = ""

    def read(self, line: str, where: str) -> None:
        """Read one line of shell. Each command that installs no package is reported."""
        self._directory = ""
        for words in _commands(line):
            text = " ".join(words)
            if match := _PIP.match(text):
                self._pip_install(words[match[0].count(" ") + 1 :], where)
            elif match := _APT.match(text):
                self.add_apt(_operands(words[match[0].count(" ") + 1 :]), where)
            elif match := _CONDA.match(text):
                texts = _operands(words[match[0].count(" ") + 1 :])
                self.conda_specs += filter(None, (parse_spec(one, where) for one in texts))
            elif words[:2] == ["git", "clone"] and (clone := _clone(words[2:])):
                self._clones[clone[0]] = clone[1]
            elif words[0] == "cd" and words[1:]:
                self._directory = words[1]
            elif not _NEEDLESS.match(text):
                self.leave_out(f"`{text}`", "add it to `run` if it needs no network", where)

    def leave_out(self, text: str, fix: str, where: str) -> None:
        """Report a command or an instruction that the stack has no key for."""
        shown = without_secrets(text[:1000])
        shown = shown if len(shown) <= 100 else f"{shown[:97]}..."
        why = "it installs no pip, conda or apt package"
        self._environment.findings.append(not_carried(shown, why, fix, where))

    def add_apt(self, packages: Sequence[str], where: str) -> None:
        """Add apt packages, without their versions, which are those of another distribution."""
        for name in (text.partition("=")[0].lower() for text in packages):
            if wheel := names.APT_TO_INDEX.get(name):
                self._pip.add(wheel, where, self._context)
            elif names.APT_PLUMBING.match(name):
                continue
            elif names.APT_OF_ONE_RELEASE.match(name) or not re.fullmatch(r"[a-z0-9.+-]{2,}", name):
                why, fix = (
                    "Debian may not have it under this name",
                    "add its name in Debian to packages.apt",
                )
                self._environment.findings.append(
                    not_carried(f"the apt package {name[:60]}", why, fix, where)
                )
            else:
                self._environment.apt.append(names.APT_RENAMED.get(name, name))

    def _pip_install(self, arguments: Sequence[str], where: str) -> None:
        for option, value in _options(arguments):
            if "$" in value and option not in INDEX_OPTIONS:
                fix = "add the package to packages.pip"
                self._environment.findings.append(
                    not_carried("a requirement", "it has a variable", fix, where)
                )
            elif option in ("-r", "--requirement", "-c", "--constraint"):
                self._include(option, value, where)
            elif option in ("", "-e", "--editable"):
                self._pip.add(self._requirement(value), where, self._context)
            elif option in _PIP_VALUE_OPTIONS:
                self._pip.add(f"{option} {value}", where, self._context)

    def _requirement(self, text: str) -> str:
        """Return the address of a directory that was cloned or copied, or else `text`."""
        path = posixpath.normpath(posixpath.join(self._directory, text.partition("[")[0]))
        is_path = text.startswith((".", "/"))
        if (name := posixpath.basename(path)) in self._clones and (is_path or text == name):
            address = self._clones[name]
            is_own = posixpath.basename(address).lower() == self._context.resolve().name.lower()
            return "." if is_own and has_project(self._context) else address
        is_copy = is_path and not (self._context / path).exists() and not path.endswith(".whl")
        return "." if is_copy and has_project(self._context) else text

    def _include(self, option: str, path: str, where: str) -> None:
        # The path is one in the image, so look for its longest end in the build context.
        parts = posixpath.normpath(path).strip("/").split("/")
        ends = ("/".join(parts[start:]) for start in range(len(parts)))
        if found := next((end for end in ends if os.path.isfile(self._context / end)), None):
            self._pip.add(f"{option} {found}", where, self._context)
            return
        why, fix = "it is not in the build context", 'add "-r FILE" to packages.pip'
        self._environment.findings.append(not_carried(path[:100], why, fix, where))


def _commands(line: str) -> Iterator[list[str]]:
    """Yield the words of each simple command, without `sudo` and leading assignments."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars=";&|")
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        tokens = list(lexer)
    except ValueError:
        tokens = line.split()
    words: list[str] = []
    for token in (*tokens, "#"):
        if token == "#" or set(token) <= set(";&|"):
            if words:
                yield words
            words = []
            if token == "#":
                return
        elif (words or not re.match(r"\w+=|sudo$", token)) and not re.match(r"\d?>", token):
            words.append(token)


def _options(arguments: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield each option that has a value with that value, and each operand with no option."""
    remaining = iter(arguments)
    for word in remaining:
        if word in (*_PIP_VALUE_OPTIONS, *_OTHER_VALUE_OPTIONS):
            yield word, next(remaining, "")
        elif word.startswith("-"):
            option, _, value = word.partition("=")
            yield option, value
        else:
            yield "", word


def _operands(arguments: Sequence[str]) -> list[str]:
    return [
        value for option, value in _options([one for one in arguments if one != "-f"]) if not option
    ]


def _clone(arguments: Sequence[str]) -> tuple[str, str] | None:
    """Return the directory's name and the git+ URL, for the arguments of `git clone`."""
    for index, url in enumerate(arguments):
        if "://" in url:
            later = [word for word in arguments[index + 1 : index + 2] if not word.startswith("-")]
            address = f"git+{url.removesuffix('.git')}"
            branch = re.search(r"(?:-b|--branch)[ =](\S+)", " ".join(arguments))
            name = posixpath.basename((later or [address])[0].rstrip("/"))
            return name, f"{address}@{branch[1]}" if branch else address
    return None
