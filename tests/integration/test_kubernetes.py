import json
from pathlib import Path

import pytest

from stackbuild.fileio import remove_tree
from tests.support.cluster import cluster, wait_for
from tests.support.commands import codes, report, run
from tests.support.real_packages import child

pytestmark = pytest.mark.heavy

REFERENCE = "localhost/fleet:1"


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """A stack whose image the node has, and the variables that lead to the cluster."""
    directory = tmp_path_factory.mktemp("cluster")
    # It also serves as the image that holds each pod open.
    stack = child("paddle-2.6-cpu", "command: [sleep, infinity]", directory / "fleet.yaml")
    report("build", stack, "--tag", REFERENCE, "-o", directory / "image.tar")
    with cluster(directory, REFERENCE) as env:
        run("ctr", "--namespace", "k8s.io", "images", "import", directory / "image.tar", env=env)
        wait_for(lambda: " Ready " in run("kubectl", "get", "nodes", env=env).stdout)
        run("kubectl", "label", "node", "node", "pool=training", env=env)
        yield stack, env
    remove_tree(directory)


def on_cluster(fleet, *options, stack=None, status=0):
    arguments = ("test", stack or fleet[0], "--kubernetes", "--reference", REFERENCE, *options)
    result = report(*arguments, env=fleet[1], status=status)
    assert (
        json.loads(run("kubectl", "get", "jobs", "-o", "json", env=fleet[1]).stdout)["items"] == []
    )
    return result


def test_a_job_runs_the_tests_and_its_evidence_is_kept(fleet):
    result = on_cluster(fleet, "--node-selector", "pool=training", "--junit", "junit.xml")
    assert result["passed"] and "all-reduce" in Path("junit.xml").read_text()
    last = report("evidence", fleet[0])["evidence"][-1]
    assert (last["runtime"], last["passed"], last["image_id"]) == (
        "kubernetes",
        True,
        result["image_id"],
    )


def test_no_node_fits(fleet):
    for options, reason in (
        (("--node-selector", "pool=other"), "selector"),
        (("--device", "ascend"), "Insufficient huawei.com/Ascend910"),
    ):
        (finding,) = on_cluster(fleet, *options, "--wait", "5", status=3)["findings"]
        assert finding["code"] == "cluster-failed" and reason in finding["detail"]


def test_a_node_that_claims_a_card_and_has_no_driver(fleet):
    patch = json.dumps({"status": {"capacity": {"nvidia.com/gpu": "2"}}})
    run("kubectl", "patch", "node", "node", "--subresource=status", "-p", patch, env=fleet[1])
    result = on_cluster(fleet, "--device", "cuda", "--count", "2", status=3)
    assert codes(result) == ["no-device"] and not result["passed"]


def test_the_cluster_ran_another_image(fleet):
    report("build", "paddle-2.6-cpu")
    result = on_cluster(fleet, "--check", "versions", stack="paddle-2.6-cpu", status=2)
    assert codes(result) == ["bad-evidence"]
