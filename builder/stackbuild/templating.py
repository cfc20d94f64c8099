"""Renders the Jinja templates. Their filters quote users' text, so that it never runs as code."""

from __future__ import annotations

import functools
import json
import re
import shlex
from collections.abc import Iterable

import jinja2

from stackbuild import resources


def _dockerfile_word(text: str) -> str:
    """Quote a word for ENV, LABEL and WORKDIR, which treat quotes, backslashes and $ as sh does."""
    if re.fullmatch(r"[\w@%+=:,./-]+", text, re.ASCII):
        return text
    return '"' + re.sub(r'([\\"$])', r"\\\1", text) + '"'


def _dockerfile_list(words: Iterable[str]) -> str:
    """Format the JSON form of RUN and CMD, whose words are passed on unchanged."""
    return json.dumps(list(words), ensure_ascii=False)


def _dockerfile_paths(paths: list[str]) -> str:
    """Quote paths for COPY, which expands each word even in its JSON form."""
    if all(_dockerfile_word(path) == path for path in paths):
        return " ".join(paths)
    return _dockerfile_list(re.sub(r"""([\\"'$])""", r"\\\1", path) for path in paths)


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(resources.TEMPLATES),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        sh=lambda value: shlex.quote(str(value)),
        word=_dockerfile_word,
        exec_form=_dockerfile_list,
        paths=_dockerfile_paths,
    )
    return environment


def render(template: str, **variables: object) -> str:
    """Render the file `template`.j2 of the templates directory."""
    return _environment().get_template(f"{template}.j2").render(variables)
