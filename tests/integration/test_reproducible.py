import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from stackbuild.platforms import host_platform
from tests.integration.conftest import AWKWARD, CUSTOMS, LINES, WORKDIR
from tests.support.commands import STACKBUILD, codes, report, run, stackbuild, write_stack
from tests.support.engines import path_with, require_programs
from tests.support.images import validate_archive

NO_NAMESPACES = (
    *("unshare", "--user", "--map-root-user", "sh", "-c"),
    *('echo 0 > /proc/sys/user/max_user_namespaces && exec "$@"', "sh"),
)


def test_the_image_is_what_the_stack_says(small):
    config, _ = validate_archive(small.path.with_suffix(".tar"))
    assert config["architecture"] == host_platform().arch
    assert f"LINES_OF_TEXT={LINES}" in config["config"]["Env"]
    assert stackbuild("run", small.path).stdout == AWKWARD + LINES

    def inside(command):
        return stackbuild("run", small.path, "--", "bash", "-c", command).stdout

    assert inside("id -un; pwd; cat seen") == f"trainer\n{WORKDIR}\n{AWKWARD}{LINES}"
    assert inside("cat /data/owners") == "root:shadow 640\nroot:root 4755\ntrainer:root 775\n"
    assert (
        inside("cat /bin/tool; ls /injected /etc/issue /.stackbuild; readlink /bin")
        == "0ldusr/bin\n"
    )
    assert inside("cat /etc/stackbuild/stack.lock") == small.path.with_suffix(".lock").read_text()


def test_python_finds_all_its_bytecode_valid(small):
    program = "import json, pip._internal.cli.main, mindspore as m; print(m.f3(None), m.f3(4))"
    result = stackbuild("run", small.path, "--", "python", "-v", "-c", program)
    assert result.stdout == "True False\n"
    loaded = [line for line in result.stderr.splitlines() if line.startswith("# code object from")]
    # The start-up module is in the last layer, which is made without running Python.
    from_source = [Path(line).name for line in loaded if not line.endswith(".pyc'")]
    assert len(loaded) > 50 and from_source == ["_stackbuild_startup.py"]


def test_run_passes_things_through_and_changes_nothing(small):
    Path("shared").mkdir()
    command = "cat > /mnt/out; echo $A; touch /data/left; exit 7"
    options = ("-v", "shared:/mnt", "-e", "A=b", "--", "sh", "-c", command)
    result = stackbuild("run", small.path, *options, stdin=None, input="in", status=7)
    assert (result.stdout, Path("shared/out").read_text()) == ("b\n", "in")
    stackbuild("run", small.path, "--", "test", "-e", "/data/left", status=1)
    stackbuild("run", small.path, "--", "pyhton", status=127)


def test_a_framework_that_does_not_work_fails_its_test(small):
    result = report("test", small.path.with_suffix(".tar"), status=1)
    statuses = {check["name"]: check["status"] for check in result["checks"]}
    assert (statuses["versions"], statuses["train"], result["passed"]) == (
        "passed",
        "failed",
        False,
    )


def test_the_same_digest_for_another_user_with_nothing_installed(small):
    """An empty cache, another directory, umask, zone and locale, one core, and no bwrap."""
    require_programs("unshare", "taskset")
    stack = small.copy_to("else where/é")
    Path("cache, too").mkdir()
    Path("cache, too").chmod(0o2700)
    core = min(os.sched_getaffinity(0))
    result = report(
        *("build", stack, "--locked"),
        before=("unshare", "--map-user=4321", "--map-group=4321", "taskset", "-c", core),
        env={
            "STACKBUILD_CACHE": "cache, too",
            "TZ": "Asia/Shanghai",
            "LC_ALL": "C",
            "PATH": path_with(),
        },
        umask=0o077,
    )
    assert result["digest"] == small.report["digest"]


@pytest.mark.heavy
@pytest.mark.parametrize("engine", ["docker", "podman"])
def test_the_same_digest_with_scripts_run_in_an_engine(small, engine, request):
    variables = request.getfixturevalue(engine)
    if engine == "docker":
        result = report("verify", small.path, before=NO_NAMESPACES, env=variables)
    else:
        result = report("verify", small.path, env={**variables, "STACKBUILD_RUNTIME": engine})
    assert result["rebuilt_digest"] == small.report["digest"]
    assert "stackbuild-step" not in run(engine, "images", env=variables).stdout


def test_with_no_sandbox_and_no_engine_the_remedy_is_given(small):
    options = {"before": NO_NAMESPACES, "env": {"PATH": path_with()}, "status": 3}
    (finding,) = report("build", small.path, "--no-cache", **options)["findings"]
    assert finding["code"] == "no-runtime"
    assert "sysctl" in finding["fix"] and "Podman" in finding["fix"]


def variant(small, **keys):
    stack = small.copy_to("variant")
    wheel = next(stack.parent.glob("*.whl")).name
    packages = {"pip": [wheel], "apt": ["fontconfig"]}
    return write_stack(stack, base="debian:11", packages=packages, **{**CUSTOMS, **keys})


def test_verify_names_the_files_that_differ(small):
    stack = variant(small, run=["date +%N > /built-at; echo same > /same"])
    result = report("verify", stack, "--offline", status=1)
    assert result["differences"] == [{"path": "/built-at", "how": "content"}]
    assert "/built-at" in result["findings"][-1]["detail"]


def test_commands_have_no_network_and_show_their_log_when_they_fail(small, server):
    connect = f"echo > /dev/tcp/127.0.0.1/{server.url.rpartition(':')[2]}"
    finding = report("build", variant(small, run=["true", connect]), status=1)["findings"][-1]
    assert finding["code"] == "script-failed"
    name, line = finding["where"].split(":")
    assert connect in Path(name).read_text().splitlines()[int(line) - 1]
    assert "run[1]" in finding["detail"] and "Connection refused" in finding["detail"]


def test_a_changed_variable_remakes_no_package_layer(small):
    report("build", variant(small, env={"A": "b"}), "--offline", "-o", "new.tar")
    old, new = (
        validate_archive(p)[1]["layers"] for p in (small.path.with_suffix(".tar"), "new.tar")
    )
    assert old[:-2] == new[:-2] and old[-1] != new[-1]
    # Its kept root shares files with the first image's, and must not change them.
    for stack, seen in (("variant/small.yaml", ""), (small.path, AWKWARD + LINES)):
        assert stackbuild("run", stack, "--", "cat", "seen").stdout == seen


@pytest.mark.heavy
def test_the_right_digest_after_signals_and_corruption(small, cache):
    """The cheap version of test_faults.py: only the last layers are made again."""
    stack = variant(small, run=["sleep 1; echo a > /a"])
    digest = report("build", stack, "-o", "first.tar")["digest"]
    for layer in validate_archive(Path("first.tar"))[1]["layers"][-2:]:
        with (cache / "blobs" / layer["digest"].removeprefix("sha256:")).open("r+b") as stream:
            stream.write(b"rot")
    for number in (signal.SIGKILL, signal.SIGINT, signal.SIGTERM):
        earlier = set(cache.glob("scratch/*/root"))
        # A shell starts a background job with SIGINT ignored, and children inherit that.
        argv = ["env", "--default-signal=INT", *STACKBUILD, "build", stack]
        with subprocess.Popen(argv, stderr=subprocess.PIPE) as build:
            # It is at work once it unpacks the root for its script.
            while build.poll() is None and set(cache.glob("scratch/*/root")) <= earlier:
                time.sleep(0.02)
            build.send_signal(number)
            assert b"Traceback" not in build.stderr.read()
        assert build.returncode == (-number if number == signal.SIGKILL else 128 + number)
    assert report("build", stack)["digest"] == digest


@pytest.mark.heavy
def test_the_right_digest_after_a_full_disk(small):
    require_programs("unshare")
    Path("disk").mkdir()
    script = """
        mount -t tmpfs -o size=30m none disk
        for size in 150m 330m 4g; do
            "$@" > report-before-$size.json; echo $?
            mount -o remount,size=$size disk
        done
        "$@" > last.json
    """
    before = ("unshare", "--user", "--map-root-user", "--mount", "sh", "-c", script, "sh")
    result = stackbuild(
        "build", small.path, "--json", before=before, env={"STACKBUILD_CACHE": "disk"}
    )
    assert result.stdout.split() == ["3", "3", "3"]
    for path in Path().glob("report-*.json"):
        assert '"disk-full"' in path.read_text()
    assert small.report["digest"] in Path("last.json").read_text()


def test_offline_with_an_empty_cache_names_what_is_missing(small):
    result = report("build", small.path, "--offline", env={"STACKBUILD_CACHE": "empty"}, status=3)
    assert len(set(codes(result))) == 1
    assert "not in the cache" in str(result)


@pytest.mark.heavy
def test_without_bytecode_no_package_is_compiled(small):
    stack = variant(small, bytecode=False, run=[])
    assert report("build", stack)["unpacked_size"] < small.report["unpacked_size"]
    program = "find /opt/python -name '*.pyc' | wc -l; python -c 'import mindspore'"
    assert stackbuild("run", stack, "--", "sh", "-c", program).stdout == "0\n"
