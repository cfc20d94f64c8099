"""The option and the question by which a user accepts Huawei's licence."""

from __future__ import annotations

import sys

import click

from stackbuild.accelerators.ascend.licence import Consent


def _ask(terms: str) -> bool:
    return click.confirm(f"{terms}\nDo you accept it?", default=False, err=True)


def _consent(context: click.Context, parameter: click.Parameter, accepted: bool) -> Consent:
    is_terminal = sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()
    return accepted or (is_terminal and _ask)


accept_eula = click.option(
    "--accept-eula", is_flag=True, callback=_consent, help="Accept Huawei's licence for CANN."
)
