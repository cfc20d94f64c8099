import os
import zlib

import pytest
from hypothesis import settings

from stackbuild.net import http
from stackbuild.registry import session
from stackbuild.settings import Settings
from stackbuild.workspace import open_workspace
from tests.support.engines import require_programs
from tests.support.linker import Linker
from tests.support.mirror import Mirror
from tests.support.registry import running_registry
from tests.support.server import Server

settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def no_settings_of_the_user(tmp_path_factory):
    directory = tmp_path_factory.mktemp("settings")
    (directory / "config.yaml").touch()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STACKBUILD_CONFIG", str(directory / "config.yaml"))
        patch.setenv(
            "STACKBUILD_CACHE", os.environ.get("STACKBUILD_TEST_CACHE", str(directory / "cache"))
        )
        patch.delenv("STACKBUILD_RUNTIME", raising=False)
        patch.delenv("STACKBUILD_ACCEPT_EULA", raising=False)
        patch.setenv("NO_PROXY", ",".join(filter(None, ["127.0.0.1", os.environ.get("NO_PROXY")])))
        yield


@pytest.fixture(autouse=True)
def own_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(http, "RETRY_DELAYS", (0, 0, 0, 0))


@pytest.fixture
def server(tmp_path):
    with Server(tmp_path / "www") as running:
        yield running


@pytest.fixture
def mirror(server, tmp_path, monkeypatch):
    """Stand-ins for all three package sources, which every setting points to."""
    mirror = Mirror(server)
    for name, value in {**mirror.variables, "STACKBUILD_CACHE": tmp_path / "cache"}.items():
        monkeypatch.setenv(name, str(value))
    return mirror


@pytest.fixture(scope="session")
def linker(tmp_path_factory):
    require_programs("gcc", "ld")
    return Linker(tmp_path_factory.mktemp("linker"))


@pytest.fixture
def workspace(tmp_path):
    with open_workspace(Settings(cache=tmp_path / "cache")) as opened:
        yield opened


@pytest.fixture(scope="session")
def registry(tmp_path_factory):
    with running_registry(tmp_path_factory.mktemp("registry"), secure=False) as running:
        yield running


@pytest.fixture(scope="session")
def secure_registry(tmp_path_factory):
    with running_registry(tmp_path_factory.mktemp("registry"), secure=True) as running:
        yield running


@pytest.fixture
def name(tmp_path):
    """A repository that no other test uses."""
    return f"team/r{zlib.crc32(bytes(tmp_path)):x}"


@pytest.fixture
def publishing(tmp_path, monkeypatch):
    """A cache of its own, and none of the user's logins."""
    places = {"STACKBUILD_CACHE": "cache", "DOCKER_CONFIG": "docker", "NETRC": "netrc"}
    for variable, place in (
        places | {"XDG_CONFIG_HOME": "config", "XDG_RUNTIME_DIR": "run"}
    ).items():
        monkeypatch.setenv(variable, str(tmp_path / place))
    monkeypatch.setattr(session, "RETRY_DELAYS", (0,) * len(session.RETRY_DELAYS))
