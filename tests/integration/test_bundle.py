"""A bundle on a machine that has nothing else."""

import pytest

from stackbuild.fileio import remove_tree
from tests.support.commands import report
from tests.support.engines import path_with, require_programs


@pytest.mark.heavy
def test_the_same_digest_with_no_network_no_cache_and_no_bwrap(small):
    require_programs("unshare")
    made = report("bundle", small.copy_to("source"), "--locked")
    remove_tree("source")
    built = report(
        *("build", made["bundle"]),
        before=("unshare", "--user", "--map-root-user", "--net"),
        env={"STACKBUILD_CACHE": "empty", "PATH": path_with()},
    )
    assert built["digest"] == small.report["digest"]
    assert "bundle-version" not in [finding["code"] for finding in built["findings"]]
