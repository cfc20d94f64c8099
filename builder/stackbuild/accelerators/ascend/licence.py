"""Huawei's licence, which must be accepted before CANN is fetched or installed."""

from __future__ import annotations

from collections.abc import Callable

from stackbuild.findings import Unavailable, error

# True accepts the licence. A function receives the terms, and returns whether they are accepted.
Consent = bool | Callable[[str], bool]

_TERMS = (
    "Installing CANN accepts the Huawei Enterprise End User License Agreement, which forbids "
    "passing CANN on to third parties without Huawei's written permission. "
    "It is on CANN's download page at hiascend.com."
)


class Licence:
    """The user's consent to the licence. The user is asked at most once."""

    def __init__(self, consent: Consent) -> None:
        self._consent = consent

    def require(self) -> None:
        """Ask for consent if necessary. Raises `Unavailable` if the licence is not accepted."""
        if callable(self._consent):
            self._consent = self._consent(_TERMS)
        if not self._consent:
            message = "this stack installs CANN, but Huawei's licence has not been accepted"
            fix = "read it; then pass --accept-eula, or set STACKBUILD_ACCEPT_EULA=1"
            raise Unavailable(error("eula", message, fix, detail=_TERMS))
