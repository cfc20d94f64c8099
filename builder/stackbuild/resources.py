"""Where the shipped stacks, templates and smoke tests are."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent

# A wheel carries these directories inside the package; a checkout has them at its top.
_HOME = PACKAGE if (PACKAGE / "templates").is_dir() else PACKAGE.parents[1]

STACKS = _HOME / "stacks"
TEMPLATES = _HOME / "templates"
SMOKE_TESTS = _HOME / "smoke_tests"
