"""Debian's version order, control data and dependency solver."""

import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stackbuild.resolve.debian.packages import PackageIndex, Relation, parse_fields, parse_relations
from stackbuild.resolve.debian.solver import Unsolvable, solve, stages
from stackbuild.resolve.debian.version import compare

VERSIONS = st.from_regex(r"([01]:)?[0-2][0-2ab.+~]{0,4}(-[0-2a.+~]{1,3})?", fullmatch=True)


def index_of(*stanzas):
    """Build an index. Each stanza is `name version`, then fields, joined by semicolons."""
    available = PackageIndex()
    for stanza in stanzas:
        head, *fields = stanza.split("; ")
        available.add(
            "\n".join(["Package: {}\nVersion: {}".format(*head.split()), *fields]), "debian"
        )
    return available


def chosen(wanted, *stanzas, pins=None):
    result = solve(index_of(*stanzas), [Relation(name) for name in wanted.split()], pins or {})
    return sorted(map(str, result.values()))


def test_version_order():
    ordered = ["1~~", "1~", "1", "1-1~a", "1-1", "1-1+deb12u1", "1a", "1+b", "1.9", "1.10", "1:0"]
    for index, lower in enumerate(ordered):
        assert all(compare(lower, higher) == -1 for higher in ordered[index + 1 :])
    assert compare("0:1.01-0", "1.1") == 0


@pytest.mark.skipif(not shutil.which("dpkg"), reason="dpkg is the reference")
@given(VERSIONS, VERSIONS)
def test_version_order_is_dpkgs(left, right):
    operator = {-1: "lt", 0: "eq", 1: "gt"}[compare(left, right)]
    assert subprocess.run(["dpkg", "--compare-versions", left, operator, right]).returncode == 0


def test_relations():
    assert parse_relations("perl:any, a (>= 1:2~b)|b,\n c(<<3)") == [
        (Relation("perl"),),
        (Relation("a", ">=", "1:2~b"), Relation("b")),
        (Relation("c", "<<", "3"),),
    ]


@given(st.text("ab1 :(<>=),|\n"))
def test_any_text_parses_to_named_things(text):
    assert all(name and ":" not in name for name in parse_fields(text))
    assert all(relation.name for group in parse_relations(text) for relation in group)


def test_an_alternative_that_is_there_anyway_is_taken():
    stanzas = ("a 1; Depends: b | c", "d 1; Depends: c", "b 1", "c 1")
    assert chosen("a d", *stanzas) == ["a 1", "c 1", "d 1"]


def test_virtual_packages_and_their_versions():
    stanzas = ("a 1; Depends: v (>= 2)", "p 9; Provides: v", "q 1; Provides: x, v (= 2)")
    assert chosen("a", *stanzas) == ["a 1", "q 1"]


def test_a_conflict_leads_to_the_next_alternative():
    stanzas = ("a 1; Depends: b | c; Conflicts: d", "b 1; Depends: d", "c 1", "d 1")
    assert chosen("a", *stanzas) == ["a 1", "c 1"]


def test_the_newest_version_unless_pinned_or_held_back():
    assert chosen("a", "a 1", "a 2") == ["a 2"]
    assert chosen("a", "a 1", "a 2", pins={"a": "1"}) == ["a 1"]
    assert chosen("a b", "a 1", "a 2", "b 1; Depends: a (= 1)") == ["a 1", "b 1"]


def test_an_unsolvable_request_says_why():
    with pytest.raises(Unsolvable, match="a 1 conflicts with b 1"):
        chosen("a b", "a 1; Conflicts: b", "b 1")
    with pytest.raises(Unsolvable, match=r"a 1 needs b \(>= 2\)"):
        chosen("a", "a 1; Depends: b (>= 2)", "b 1")


def test_stages_follow_pre_depends():
    available = index_of(
        "sh 1; Essential: yes; Pre-Depends: libc",
        "libc 1",
        "minimal 1; Pre-Depends: libc",
        "python 1; Pre-Depends: minimal",
        "tool 1; Depends: python",
    )
    result = solve(available, [Relation("sh"), Relation("tool")], {})
    assert stages(available, result, available.essential) == {
        "sh": 0,
        "libc": 0,
        "minimal": 1,
        "python": 2,
        "tool": 2,
    }
