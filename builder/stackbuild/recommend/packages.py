"""Asks the package index which framework, and which release of it, the user's packages allow."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from packaging.version import Version

from stackbuild.check.framework_choice import frameworks_among
from stackbuild.facts.rows import either
from stackbuild.findings import Fault, error
from stackbuild.importing.trials import Outcome, Trials
from stackbuild.platforms import parse_platform
from stackbuild.recommend.search import Recommendation, Request, best_of, usual_python
from stackbuild.stack.pip_entries import project_of
from stackbuild.workspace import Workspace

_MAX_TRIALS = 4
_OLDER_PYTHONS = ("3.11", "3.10", "3.9")
_FIX = "check the packages' names and versions, or try another --python"


class PackageFit:
    """Finds what the request's packages allow.

    Raises `Fault` if they do not resolve, and `Unavailable` if there is no index.
    """

    def __init__(self, workspace: Workspace, request: Request) -> None:
        self._workspace = workspace
        self._trials = Trials(workspace, request.facts, parse_platform(request.hardware.platform))
        self._request = request
        python, versions = self._likely_python()
        self._request = replace(request, likely_python=python)
        # The frameworks that the packages bring.
        self.frameworks = list(frameworks_among(versions, request.facts, request.hardware.device))

    def _likely_python(self) -> tuple[str, dict[str, str]]:
        """Return the newest usual Python that the packages have wheels for, and their versions."""
        request, resolved = self._request, []
        usual = dict.fromkeys((usual_python(request.hardware), *_OLDER_PYTHONS))
        pythons = [request.python] if request.python else list(usual)
        for python in pythons:
            if outcome := self._resolve(python):
                resolved.append((outcome.missing_wheels, python, outcome.versions))
                if not outcome.missing_wheels:
                    break
        if not resolved:
            message = (
                f"{', '.join(request.packages)} cannot be resolved for Python {either(pythons)}"
            )
            raise Fault(error("unresolvable", message, _FIX, "--package"))
        return min(resolved, key=lambda found: found[0])[1:]

    def best_of(self, framework: str, versions: Sequence[str]) -> list[Recommendation]:
        """Return the recommendations with which the packages resolve. Raises `Fault` for none."""
        names = ", ".join(self._request.packages)
        held_back_by: tuple[str, ...] = ()
        for _ in range(_MAX_TRIALS):
            ranked = best_of(self._request, framework, versions)[0]
            if not ranked:
                break
            newest, allowed = self._with_packages(ranked[0])
            if allowed == newest.version:
                others = (
                    one for one, own in map(self._with_packages, ranked[1:]) if own == one.version
                )
                return [replace(newest, held_back_by=held_back_by or newest.held_back_by), *others]
            if not allowed:
                break
            held_back_by = (f"the newest {names} that fits needs {framework} {allowed}",)
            versions = [allowed, *(one for one in versions if Version(one) < Version(allowed))]
        message = f"no release of {framework} was found that fits both this machine and {names}"
        raise Fault(error("nothing-fits", message, _FIX))

    def _with_packages(self, one: Recommendation) -> tuple[Recommendation, str | None]:
        """Resolve the packages with this release or an earlier one, and return which they chose."""
        outcome = self._resolve(one.python, {"name": one.framework, "version": f"<={one.version}"})
        versions, name_of = outcome.versions if outcome else {}, self._request.facts.framework_of
        named = map(project_of, self._request.packages)
        own = (
            Version(text).public
            for name, text in versions.items()
            if name_of(name) == one.framework
        )
        packages = {name: versions[name] for name in named if name in versions}
        return replace(one, packages=packages), next(own, None)

    def _resolve(self, python: str, framework: dict[str, str] | None = None) -> Outcome | None:
        packages = {"pip": list(self._request.packages)}
        beside = f" with {framework['name']}{framework['version']}" if framework else ""
        with self._workspace.task(f"try the packages for Python {python}{beside}"):
            return self._trials.run(
                {"python": python, "packages": packages, "framework": framework}
            )
