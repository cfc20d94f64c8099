"""The Python interface: one function for each command. None of them prints."""

from stackbuild.audit.report import AuditReport
from stackbuild.build.auditing import audit_image, audit_prefix
from stackbuild.build.builder import BuildReport, BuiltImage, Rendered, build_stacks, render_stack
from stackbuild.build.built import run_in_image, smoke_test_image
from stackbuild.build.comparison import Diff, diff_locks
from stackbuild.build.verify import Verification, verify_stack
from stackbuild.compat.check import CheckReport, Listing, check_stacks, list_stacks
from stackbuild.findings import BadInput, Fault, Finding, StackbuildError, Unavailable
from stackbuild.lock.locker import Locked, lock_stack
from stackbuild.progress import Progress
from stackbuild.run.in_image import SmokeReport
from stackbuild.run.runtime import Volume
from stackbuild.settings import Settings, load_settings
from stackbuild.stack.model import stack_schema
from stackbuild.stack.starter import init_stack

__all__ = [
    "AuditReport",
    "BadInput",
    "BuildReport",
    "BuiltImage",
    "CheckReport",
    "Diff",
    "Fault",
    "Finding",
    "Listing",
    "Locked",
    "Progress",
    "Rendered",
    "Settings",
    "SmokeReport",
    "StackbuildError",
    "Unavailable",
    "Verification",
    "Volume",
    "audit_image",
    "audit_prefix",
    "build_stacks",
    "check_stacks",
    "diff_locks",
    "init_stack",
    "list_stacks",
    "load_settings",
    "lock_stack",
    "render_stack",
    "run_in_image",
    "smoke_test_image",
    "stack_schema",
    "verify_stack",
]
