"""Recognises environment variables that hold secrets, and masks secrets in text."""

from __future__ import annotations

import re

from stackbuild.findings import redact

SECRET_NAME = re.compile(
    r"(?i)secret|passw|passphrase|credential|authoriz|cookie|(?:access|api|private|session)_?key"
    r"|(?<![a-z])(?:token|pass|(?-i:pwd)|(?<=_)pwd|auth|ak|sk|pat)(?![a-z])|(?<!gpg)_key$|密码|密钥|口令|令牌"
)


def is_secret(name: str, value: str) -> bool:
    """Return whether an environment variable seems to hold a secret, by its name or its value."""
    return bool(value) and (bool(SECRET_NAME.search(name)) or redact(value) != value)


_ASSIGNMENT = re.compile(
    r"""(?<![\w-])([^\W\d][\w.-]{0,80})\\?["']?\s{0,3}(?:=|:(?!//))\s{0,3}(?=\S)"""
    r"|(--[\w-]{1,40})(?:=|(?:['\"],)? (?=[^\s-]))"
)
_QUOTED = re.compile(r"""\\?(["']).*?(?:\1|$)""")
_TOKEN = re.compile(
    r"\b(?:hf_(?=[A-Za-z0-9]{20})|gh[pousr]_|glpat-|sk-|xox[abp]-|AKIA|eyJ)[\w.-]{12,}"
    r"|(?<=Bearer )\S+|(?<=Basic )\S{12,}"
    # A command line may hold a secret under any option, and a long word with digits may be one.
    r"|(?<=Command ['\"]).*?(?=['\"] (?:returned|died|timed)|$)"
    r"|(?<![\w./-])(?=[A-Za-z]*\d)[A-Za-z0-9]{32,}(?![\w./-])"
)
# A dump of the environment may hold a secret under any name, so only harmless names keep values.
_VARIABLE = re.compile(r"[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+")
_HARMLESS = re.compile(
    r".*(PATH|HOME)|(CUDA|NCCL|ASCEND|TORCH|PYTORCH|HCCL|GLOG|LD|MS|OMP|CUDNN|CUBLAS)_.*"
    # Status codes, with which the errors of XLA and gRPC start.
    r"|RESOURCE_EXHAUSTED|INVALID_ARGUMENT|FAILED_PRECONDITION|DEADLINE_EXCEEDED|NOT_FOUND"
    r"|ALREADY_EXISTS|PERMISSION_DENIED|OUT_OF_RANGE|DATA_LOSS"
)


def without_secrets(text: str, *, whole: bool = True) -> str:
    """Replace everything in `text` that may be a secret with asterisks.

    With `whole`, an unquoted value after a secret's name is masked up to the end of the line.
    Otherwise it is masked up to the next space or comma.
    """
    text, kept, position = _TOKEN.sub("***", redact(text)), [], 0
    for match in _ASSIGNMENT.finditer(text):
        name = match[1] or match[2]
        is_named = bool(SECRET_NAME.search(name))
        is_dumped = _VARIABLE.fullmatch(name) and not _HARMLESS.fullmatch(name)
        if match.start() < position or not (is_named or is_dumped):
            continue
        bare = re.compile(r".*" if is_named and whole else r"[^\s,]*")
        value = _QUOTED.match(text, match.end()) or bare.match(text, match.end())
        if not text.startswith("***", match.end()) or whole:
            kept += [text[position : match.end()], "*** "]
            position = value.end() if value else match.end()
    return "".join(kept) + text[position:]
