"""Huawei's licence, which must be accepted before CANN is fetched or installed."""

from __future__ import annotations

from collections.abc import Callable

from stackbuild.findings import Unavailable, error

# True accepts. A function is shown the question, and answers it.
Consent = bool | Callable[[str], bool]

_TERMS = (
    "Installing CANN accepts the Huawei Enterprise End User License Agreement, which forbids "
    "passing CANN on to third parties without Huawei's written permission. "
    "It is on CANN's download page at hiascend.com."
)


class Licence:
    """Asks once at most."""

    def __init__(self, consent: Consent) -> None:
        self._consent = consent

    def require(self) -> None:
        if callable(self._consent):
            self._consent = self._consent(_TERMS)
        if not self._consent:
            message = "this stack installs CANN, and Huawei's licence has not been accepted"
            fix = "read it; then pass --accept-eula, or set STACKBUILD_ACCEPT_EULA=1"
            raise Unavailable(error("eula", message, fix, detail=_TERMS))
