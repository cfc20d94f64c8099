"""Builds the images to compare with: a Dockerfile with uv, under Buildah and BuildKit."""

import secrets
import shlex
from contextlib import contextmanager

from benchmarks.measuring import measure
from tests.support.engines import docker_daemon, podman_storage

_DOCKERFILE = """\
FROM {base}
# Only so that no run finds this layer cached. --no-cache would empty the cache mount too.
ARG RUN_ID
COPY requirements.txt /tmp/
RUN --mount=type=cache,target=/root/.cache/uv \\
    uv pip install --quiet --python /opt/python/bin/python --no-index --find-links {wheels} \\
        --no-deps --require-hashes --requirement /tmp/requirements.txt {options}
"""


class Peer:
    """Another image builder, with the commands that build, push and clean up."""

    def __init__(self, name, variables, build, push, cleanup):
        self.name = name
        self._variables = variables
        self._build = build
        self._push = push
        self._cleanup = cleanup

    def warm(self, directory, plan, base, wheels):
        """Pull the base and fill the cache mount, as an earlier build would have."""
        self._run(directory, plan, base, wheels, "--link-mode=symlink --target /tmp/unused", "warm")

    def build_and_push(self, directory, plan, base, wheels, target):
        """Build and push the image, and return the seconds that both took."""
        options = "--link-mode=copy"
        if plan.stack.bytecode:
            options += " --compile-bytecode"
        for pattern in (pattern for patterns in plan.omitted.values() for pattern in patterns):
            # For a fair comparison, delete the files that `slim` leaves out of our image.
            site = f"/{plan.prefix.site_packages}"
            options += f" && find {site} ! -type d -path {shlex.quote(f'{site}/{pattern}')} -delete"
        seconds = self._run(directory, plan, base, wheels, options, target)
        seconds += measure(*self._push, target, env=self._variables).seconds
        for command in self._cleanup:
            measure(*command.format(target).split(), env=self._variables)
        return seconds

    def _run(self, directory, plan, base, wheels, options, tag):
        directory.mkdir(exist_ok=True)
        (directory / "Dockerfile").write_text(
            _DOCKERFILE.format(base=base, wheels=wheels, options=options)
        )
        lines = (f"{w.name}=={w.version} --hash=sha256:{w.sha256}\n" for w in plan.lock.wheels)
        (directory / "requirements.txt").write_text("".join(lines))
        argv = [*self._build, f"--build-arg=RUN_ID={secrets.token_hex(8)}", "--tag", tag, directory]
        return measure(*argv, env=self._variables).seconds


@contextmanager
def buildkit(directory):
    with docker_daemon(directory) as variables:
        yield Peer(
            "BuildKit",
            variables | {"DOCKER_BUILDKIT": "1"},
            ["docker", "build", "--network=host"],
            ["docker", "push"],
            ["docker rmi {}", "docker builder prune --force --filter type=regular"],
        )


@contextmanager
def buildah(directory):
    with podman_storage(directory) as variables:
        yield Peer(
            "Buildah",
            # Buildah keeps cache mounts under TMPDIR.
            variables | {"TMPDIR": directory},
            ["buildah", "bud", "--tls-verify=false"],
            ["buildah", "push", "--tls-verify=false"],
            ["buildah rmi {}"],
        )


PEERS = {"buildah": buildah, "buildkit": buildkit}
