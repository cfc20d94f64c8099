"""The entries of a stack's `files` and `models`."""

from __future__ import annotations

import posixpath
import re
from typing import Annotated, Any
from urllib.parse import parse_qsl, unquote, urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from stackbuild.stack import values
from stackbuild.stack.validation import Invalid, Model
from stackbuild.stack.values import Listed

DEFAULT_REVISION = "main"

_SECRET_PARAMETER = re.compile(r"(?i)token|sig|secret|credential|passw|auth|key$|keyid")
_NAME_PART = r"(?![.-])(?![^/]*(?:--|\.\.))[\w.-]{1,96}"


def _source(text: str) -> str:
    if not re.match(r"[A-Za-z][\w+]*://", text):
        return text
    address, _, query = text.partition("?")
    values.plain_address(re.sub(r"[^\x00-\x7f]|[ ,()!]", "_", address))
    if any(_SECRET_PARAMETER.search(name) for name, _ in parse_qsl(query)):
        fix = "use a URL without it, and put the server's credentials in ~/.netrc"
        raise Invalid("the URL's query has a credential, which the image would record", fix)
    return text


class FileCopy(Model):
    """A file or directory to copy into the image."""

    source: Annotated[values.Line, AfterValidator(_source)] = Field(
        alias="from",
        description="A file or directory, relative to the stack file, or the URL of a file.",
        examples=["train.py"],
    )
    target: values.ImagePath = Field(
        alias="to",
        description="Its path in the image. A file keeps its name if this ends with /.",
        examples=["/workspace/"],
    )
    mode: values.FileMode | None = Field(
        None, description="The files' mode. Default: 755 for executables, else 644."
    )
    exclude: Annotated[tuple[values.Line, ...], Listed] = Field(
        (), description="What to leave out of a directory, as patterns in the syntax of .gitignore."
    )
    ignore: values.Line | None = Field(
        None, description="A .gitignore or .dockerignore file with more patterns to leave out."
    )
    follow_links: bool = Field(
        False, description="Copy the target of each link that leads out of the directory."
    )
    sha256: values.Sha256 | None = Field(None, description="For a URL: the hash that it must have.")

    @property
    def is_url(self) -> bool:
        """Whether the file is downloaded, and its hash is in the lock."""
        return self.source.lower().startswith(("http://", "https://"))

    @model_validator(mode="after")
    def _keys_fit_the_source(self) -> FileCopy:
        if not self.is_url:
            if self.sha256:
                raise Invalid("only a URL can have a `sha256`", "remove that key")
            return self
        if self.exclude or self.ignore or self.follow_links:
            raise Invalid("a URL is one file", "remove `exclude`, `ignore` and `follow_links`")
        if self.target.endswith("/") and not is_safe_path(name_in_url(self.source)):
            raise Invalid("the URL does not end with a file's name", "end `to` with a file's name")
        return self


def name_in_url(url: str) -> str:
    """Return the last part of a URL's path."""
    return posixpath.basename(unquote(urlsplit(url).path))


def is_safe_path(path: str) -> bool:
    """Return whether a relative path from a server stays below its directory in an image."""
    if values.CONTROL_CHARACTER.search(path):
        return False
    return all(part.strip(".") and not part.startswith(".wh.") for part in path.split("/"))


def _revision(text: str) -> str:
    if not re.fullmatch(r"[\w./+-]{1,200}", text, re.ASCII) or not is_safe_path(text):
        raise Invalid(
            f"{values.shown(text)} is not a branch, tag or commit", "write one, like main"
        )
    return text


RepositoryName = Annotated[
    str,
    values.matching(
        f"({_NAME_PART}/)?{_NAME_PART}",
        "the name of a model on Hugging Face",
        "write OWNER/NAME, such as distilbert/distilgpt2; copy a local model with `files`",
        lower=False,
    ),
]
Revision = Annotated[str, AfterValidator(_revision), values.UNQUOTED]


class HubModel(Model):
    """A model's repository on Hugging Face. The image's programs load it by this name."""

    repo: RepositoryName = Field(description="Its name.", examples=["distilbert/distilgpt2"])
    revision: Revision = Field(DEFAULT_REVISION, description="A branch, tag or commit.")
    include: Annotated[tuple[values.Line, ...], Listed] = Field(
        (), description="Patterns of the files to take. Default: all."
    )
    exclude: Annotated[tuple[values.Line, ...], Listed] = Field(
        (), description="Patterns of the files to leave out."
    )
    target: values.ImagePath | None = Field(
        None, alias="to", description="A path in the image that leads to the model's directory."
    )


def _model_keys(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    repo, has_revision, revision = value.strip().partition("@")
    return {"repo": repo, "revision": revision} if has_revision else {"repo": repo}


ModelEntry = Annotated[
    HubModel, BeforeValidator(_model_keys, json_schema_input_type=HubModel | str)
]
