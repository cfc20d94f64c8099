"""Asks the package index which framework, and which release of it, the user's packages allow."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from packaging.version import Version

from stackbuild.check.framework_choice import frameworks_among
from stackbuild.facts.rows import either
from stackbuild.findings import Fault, error
from stackbuild.importing.trials import Trials
from stackbuild.platforms import parse_platform
from stackbuild.recommend.search import USUAL_PYTHON, Recommendation, Request, best_of
from stackbuild.workspace import Workspace

_MAX_TRIALS = 6
_OLDER_PYTHON = "3.9"
_FIX = "check the packages' names and versions, or try another --python"


class PackageFit:
    """Resolves the request's packages. Its methods raise `Unavailable` without an index."""

    def __init__(self, workspace: Workspace, request: Request) -> None:
        self._request = request
        self._trials = Trials(workspace, request.facts, parse_platform(request.hardware.platform))

    def frameworks(self) -> list[str]:
        """Return the frameworks that the packages bring. Raises `Fault` if they do not resolve."""
        request = self._request
        pythons = [request.python] if request.python else [USUAL_PYTHON, _OLDER_PYTHON]
        versions = next(filter(None, (self._resolve(python, {}) for python in pythons)), None)
        if not versions:
            message = (
                f"{', '.join(request.packages)} cannot be resolved for Python {either(pythons)}"
            )
            raise Fault(error("unresolvable", message, _FIX, "--package"))
        return list(frameworks_among(versions, request.facts, request.hardware.device))

    def best_of(self, framework: str, versions: Sequence[str]) -> list[Recommendation]:
        """Return the recommendations with which the packages resolve. Raises `Fault` for none."""
        request, names = self._request, ", ".join(self._request.packages)
        held_back_by: tuple[str, ...] = ()
        for _ in range(_MAX_TRIALS):
            ranked = best_of(request, framework, versions)[0]
            if not ranked:
                break
            newest = ranked[0]
            allowed = self._newest_allowed(newest)
            if allowed == newest.version:
                others = [one for one in ranked[1:] if self._newest_allowed(one) == one.version]
                return [replace(newest, held_back_by=held_back_by or newest.held_back_by), *others]
            older = [one for one in versions if Version(one) < Version(newest.version)]
            if allowed:
                held_back_by = (f"the newest {names} that fits needs {framework} {allowed}",)
                older = [allowed, *(one for one in older if Version(one) < Version(allowed))]
            versions = older
        message = f"no release of {framework} was found that fits both this machine and {names}"
        raise Fault(error("nothing-fits", message, _FIX))

    def _newest_allowed(self, limit: Recommendation) -> str | None:
        """Return the release that the packages choose, if they may not exceed that of `limit`."""
        name, facts = limit.framework, self._request.facts
        framework = {"name": name, "version": f"<={limit.version}"}
        versions = self._resolve(limit.python, {"framework": framework}) or {}
        own = (text for wheel, text in versions.items() if facts.framework_of(wheel) == name)
        return next((Version(text).public for text in own), None)

    def _resolve(self, python: str, keys: dict[str, object]) -> dict[str, str] | None:
        packages = {"pip": list(self._request.packages)}
        outcome = self._trials.run({"python": python, "packages": packages, **keys})
        return outcome.versions if outcome else None
