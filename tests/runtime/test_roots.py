"""The unpacked images that `test` and `run` use."""

import pytest

from stackbuild.runtime import roots
from stackbuild.runtime.roots import kept_root
from tests.support.small_images import layer_of

DAMAGE = {
    "written": lambda root: (root / "lib/a.so").write_text("evil"),
    "removed": lambda root: (root / "lib/a.so").unlink(),
    "added": lambda root: (root / "lib/b.so").touch(),
    "mode": lambda root: (root / "lib/a.so").chmod(0),
    "no stamp": lambda root: root.with_name("stamp").unlink(),
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_root_is_unpacked_again_but_kept_while_in_use(workspace, damage):
    layers = [layer_of(workspace, {"lib/a.so": "good"})]
    with kept_root(workspace, layers) as first:
        with kept_root(workspace, layers) as again:
            assert again == first
        damage(first)
        with kept_root(workspace, layers) as second, kept_root(workspace, layers) as again:
            assert first.exists() and first != second == again
            assert {path.name: path.read_text() for path in second.glob("lib/*")} == {
                "a.so": "good"
            }


def test_variants_of_an_image_share_the_files_of_their_common_layers(workspace, monkeypatch):
    monkeypatch.setattr(roots, "_LARGE_BYTES", 1)
    common, inodes = layer_of(workspace, {"framework.so": "large"}), []
    for version in "123":
        with kept_root(workspace, [common, layer_of(workspace, {"numpy.so": version})]) as root:
            assert (root / "numpy.so").read_text() == version
            inodes.append((root / "framework.so").stat().st_ino)
    assert inodes[1] == inodes[2]
