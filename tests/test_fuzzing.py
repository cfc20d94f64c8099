"""A short, seeded run of scripts/fuzz.py's targets, and what longer runs have found."""

import itertools
import json
import lzma

import pytest

from stackbuild.api import BadInput, Unavailable
from stackbuild.lockfile.model import parse_lock
from stackbuild.net.http import FetchFailed
from stackbuild.resolve.debian import index, version
from tests.support.engines import require_programs
from tests.support.fuzzing import PACKAGES, TARGETS, locks, read_packages

DATE = "Sat, 10 Feb 2024 11:07:25"


@pytest.mark.parametrize("name", TARGETS)
def test_a_parser_raises_only_its_own_error(name):
    if name == "elf":
        require_programs("gcc", "ld")
    for content in itertools.islice(
        TARGETS[name].inputs(0), 40 if name in ("logs", "bundles") else 300
    ):
        TARGETS[name].check(content)


@pytest.mark.parametrize(
    "name", ["debian-packages", "debian-release", "locks", "bundles", "layers"]
)
def test_the_seeds_are_sound(name):
    for content in TARGETS[name].seeds():
        TARGETS[name].read(content)


def test_a_version_may_have_any_number_of_digits():
    assert version.compare("9" * 5000, "1" + "0" * 5000) == -1
    assert version.compare("0" * 5000 + "1", "1") == 0


@pytest.mark.parametrize(
    ("old", "new"),
    [(b"Filename", b"F"), (b"SHA256", b"S"), (b"Size", b"S"), (b": 10", b": x"), (b"pool", b"..")],
)
def test_a_broken_entry_of_an_index_is_a_finding(old, new):
    with pytest.raises(Unavailable, match="its entry for a 1:2"):
        read_packages(PACKAGES.replace(old, new))


@pytest.mark.parametrize(
    ("release", "lists", "reason"),
    [
        ({}, [], "dates"),
        ({"Date": "soon"}, [], "dates"),
        ({"Date": DATE, "Valid-Until": DATE.replace("2024", "9" * 30)}, [], "dates"),
        ({"Date": DATE}, [b"not xz at all, but long enough"], "damaged"),
        ({"Date": DATE}, [lzma.compress(b"a")[:-9]], "damaged"),
        ({"Date": DATE}, [lzma.compress(bytes(2000))], "packages is too large"),
    ],
)
def test_a_broken_release_is_the_mirrors_failure(release, lists, reason, monkeypatch):
    monkeypatch.setattr(index, "_MAX_LIST_BYTES", 1000)
    with pytest.raises(FetchFailed, match=reason):
        index.index_of("InRelease", release, lists)


def test_a_date_with_no_zone_is_read():
    assert index.index_of("InRelease", {"Date": DATE, "Valid-Until": DATE}, []).is_expired


def test_a_lock_with_half_a_character_is_refused():
    data = json.loads(locks()[0])
    data["inputs"]["\ud800"] = 1
    with pytest.raises(BadInput, match="bad-lock"):
        parse_lock(json.dumps(data).encode(), "a.lock")
