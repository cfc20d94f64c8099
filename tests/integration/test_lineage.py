"""Real engines write a history from which a derived image is recognized."""

from pathlib import Path

import pytest

from stackbuild.images.lineage import is_derived
from stackbuild.images.store import import_image
from tests.support.commands import run

# This ends as the rendered Dockerfile does.
PARENT = """\
FROM scratch
COPY file /first
ARG PYTHONHASHSEED=0
COPY file /metadata
LABEL org.opencontainers.image.title="a b" \\
      stackbuild.build-id="0123abcd"
USER 1000:1000
CMD ["/bin/bash"]
"""


@pytest.mark.parametrize(
    ("command", "variables"),
    [
        ("docker build", {"DOCKER_BUILDKIT": "0"}),
        ("docker build", {"DOCKER_BUILDKIT": "1"}),
        ("podman build", {}),
        ("buildah bud", {}),
        ("buildah bud --layers --format=docker", {}),
    ],
)
def test_each_engines_child_is_derived(request, workspace, command, variables):
    engine = "docker" if command.startswith("docker") else "podman"
    env = request.getfixturevalue(engine) | variables
    Path("context").mkdir()
    Path("context/file").write_text(command)

    def builds_derived_image(tag, dockerfile):
        Path("context/Dockerfile").write_text(dockerfile)
        run(*command.split(), f"--tag=localhost/{tag}", "context", env=env)
        Path("saved.tar").unlink(missing_ok=True)
        run(engine, "save", "--output=saved.tar", f"localhost/{tag}", env=env)
        return is_derived(import_image(workspace, Path("saved.tar"), None))

    assert not builds_derived_image("parent", PARENT)
    for step in ("COPY file /more", "ENV A=1", 'CMD ["sh"]'):
        assert builds_derived_image("child", f"FROM localhost/parent\n{step}\n")
