"""The warning about conda packages' scripts."""

from tests.support.audit_root import Root

SCRIPTS = ["/opt/python/bin/.graphviz-post-link.sh", "/opt/python/etc/conda/activate.d/glib.sh"]


def test_scripts_that_are_not_run_are_named(linker, tmp_path):
    root = Root(linker, tmp_path / "root")
    stack = {"packages": {"conda": ["graphviz"]}}
    root.stack(stack)
    assert root.audit().findings == ()
    for path in SCRIPTS:
        root.write(path)
    (finding,) = root.audit().findings
    assert (finding.code, finding.severity) == ("conda-scripts", "warning")
    assert finding.detail.split() == SCRIPTS
    root.stack({**stack, "waive": {"conda-scripts": "dot works"}})
    assert [finding.severity for finding in root.audit().findings] == ["note"]
    root.stack({})
    assert root.audit().findings == ()
