"""Writes sources for `import`, and imports them."""

from pathlib import Path

import yaml

from stackbuild.check.checked import check_stack
from stackbuild.commands.import_ import import_environment


def write(files, root="."):
    for name, content in files.items():
        path = Path(root, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)


def imported(source, **options):
    """Import `source`, assert that the stack passes `check`, and return its keys and findings."""
    result = import_environment(source, **{"output": "a.yaml", "force": True, "env": {}, **options})
    assert check_stack(result.path).fits
    return yaml.safe_load(result.path.read_text()), "\n".join(map(str, result.findings))


def from_text(text, **options):
    write({"list.txt": text})
    return imported("list.txt", **{"platform": "amd64", **options})
