"""Plans of small stacks, made from a shipped lock and so without a network."""

from pathlib import Path

from stackbuild import resources
from stackbuild.api import lock_stack, render_stack
from stackbuild.oci.entries import Kind
from stackbuild.plan.planner import make_plan
from stackbuild.platforms import AMD64
from tests.support.commands import write_stack


def stack_with_shipped_lock(**keys):
    Path("stack.lock").write_bytes((resources.STACKS / "mindspore-2.0-cpu.lock").read_bytes())
    return write_stack(**{"platforms": ["amd64", "arm64"], "security_updates": False, **keys})


def plan_of(**keys):
    return make_plan(lock_stack(stack_with_shipped_lock(**keys)), AMD64)


def findings_of(**keys):
    """Return the findings that a build has before it makes any layer."""
    return render_stack(stack_with_shipped_lock(**keys), "out", dockerfile_only=True).findings


def copied_files(**entry):
    """Return the relative paths of the files and links that one entry of `files` copies."""
    (copy,) = plan_of(files=[{"from": "src", "to": "/app", **entry}]).copies.files
    return {item.relative for item in copy.items if item.kind is not Kind.DIRECTORY}


def write_tree(directory, files):
    """Write files, given as a mapping from path to content or as a list of empty ones."""
    for name in files:
        content = files[name] if isinstance(files, dict) else ""
        path = Path(directory, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
