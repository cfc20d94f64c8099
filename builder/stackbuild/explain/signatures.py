"""The faults that a log can show, and their signatures: the YAML in data/, and a user's own."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from stackbuild.explain.patterns import PatternSet, spellings
from stackbuild.facts.rows import Fact
from stackbuild.findings import BadInput, error, nearest
from stackbuild.stack import values
from stackbuild.stack.validation import Invalid, Model, validate
from stackbuild.stack.yaml_reader import read_document

DATA = Path(__file__).with_name("data")

Verdict = Literal["stack", "host", "not-environment", "unknown"]
# docs/explain.md says what each means.
Kind = Literal[
    "cause", "likely", "warning", "hint", "symptom", "consequence", "harmless", "restart"
]
# Of two matches in one place, the lower counts; of equals, the earlier in the files.
_PRECEDENCE = {"harmless": 0, "symptom": 2, "consequence": 3}


def _pattern(text: str) -> str:
    try:
        spellings(text)
    except ValueError as cause:
        raise Invalid(f"this pattern cannot be used: {cause}", "see docs/explain.md") from cause
    return text


_Patterns = Annotated[tuple[Annotated[str, AfterValidator(_pattern)], ...], values.Listed]


class KnownFault(Model):
    code: values.FindingCode
    verdict: Verdict
    message: values.Line
    fix: values.Line


class Signature(Fact):
    kind: Kind = "cause"
    # A symptom has several, the likeliest first.
    faults: Annotated[tuple[values.FindingCode, ...], values.Listed] = ()
    patterns: _Patterns
    # By default, those of its fault.
    message: str = ""
    fix: str = ""
    even_in_warnings: bool = False
    # Programs often print this and go on, so with training after it, it needs a traceback.
    is_often_outlived: bool = False
    # Any other of its kind says more.
    is_vague: bool = False


class Clue(Model):
    key: str
    patterns: _Patterns


class SignatureFile(Model):
    format: Literal["1"] = "1"
    faults: tuple[KnownFault, ...] = ()
    signatures: tuple[Signature, ...] = ()
    clues: tuple[Clue, ...] = ()
    # For each key of the versions, the names that logs give it.
    packages: dict[str, tuple[str, ...]] = Field({})


class Signatures:
    def __init__(self, own_files: Sequence[Path] = ()) -> None:
        documents = [read_document(path) for path in (*own_files, *sorted(DATA.glob("*.yaml")))]
        files = [validate(SignatureFile, document) for document in documents]
        self.faults = {fault.code: fault for file in reversed(files) for fault in file.faults}
        for document, file in zip(documents, files, strict=True):
            for index, signature in enumerate(file.signatures):
                self._check(signature, document.where("signatures", index))
        listed = (signature for file in files for signature in file.signatures)
        self.all = sorted(listed, key=lambda signature: _PRECEDENCE.get(signature.kind, 1))
        self.patterns = PatternSet((one, text) for one in self.all for text in one.patterns)
        clues = (clue for file in files for clue in file.clues)
        self.clues = PatternSet((clue.key, text) for clue in clues for text in clue.patterns)
        self.packages = {
            name: key for f in files for key, names in f.packages.items() for name in names
        }

    def _check(self, signature: Signature, where: str) -> None:
        if not signature.faults and signature.kind not in ("harmless", "consequence", "restart"):
            raise BadInput(
                error("missing-key", "`faults` is required", "name a fault's code", where)
            )
        for code in (code for code in signature.faults if code not in self.faults):
            guess = nearest(code, self.faults)
            fix = f"did you mean {guess}?" if guess else "describe it under the file's own `faults`"
            raise BadInput(error("invalid-value", f"there is no fault {code}", fix, where))


@functools.cache
def load_signatures() -> Signatures:
    return Signatures()
