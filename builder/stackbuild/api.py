"""The Python interface: one function for each command. None of them prints."""

from stackbuild.audit.report import AuditReport
from stackbuild.cache.pruning import Pruned
from stackbuild.check.checked import CheckReport
from stackbuild.check.locked import LockedStack
from stackbuild.ci.event import Event
from stackbuild.commands.audit import audit_image, audit_prefix
from stackbuild.commands.build import BuildReport, BuiltImage, build_stacks
from stackbuild.commands.build_and_push import build_and_push
from stackbuild.commands.bundle import Bundled, bundle_stack
from stackbuild.commands.cache import CacheUsage, cache_usage, prune_cache
from stackbuild.commands.check import check_stacks
from stackbuild.commands.diff import Diff, diff_locks
from stackbuild.commands.doctor import Examination, examine_host
from stackbuild.commands.evidence import image_evidence
from stackbuild.commands.explain import Explanation, explain_logs
from stackbuild.commands.import_ import Imported, import_environment
from stackbuild.commands.init import init_stack
from stackbuild.commands.list import Listing, list_stacks
from stackbuild.commands.lock import lock_stack
from stackbuild.commands.matrix import Matrix, plan_matrix
from stackbuild.commands.promote import promote_image
from stackbuild.commands.propose import Proposal, propose_updates
from stackbuild.commands.push import push_image
from stackbuild.commands.render import Rendered, render_stack
from stackbuild.commands.report import Catalogue, write_report
from stackbuild.commands.run import command_for_a_server, run_in_image
from stackbuild.commands.schema import stack_schema
from stackbuild.commands.test import smoke_test_here, smoke_test_image, smoke_test_on_cluster
from stackbuild.commands.verify import Verification, verify_stack
from stackbuild.findings import BadInput, Fault, Finding, StackbuildError, Unavailable
from stackbuild.host.devices import Volume
from stackbuild.progress import Progress
from stackbuild.publish.publisher import Published
from stackbuild.publish.signing import Signing
from stackbuild.registry.credentials import Login
from stackbuild.registry.session import Access
from stackbuild.settings import Settings, load_settings
from stackbuild.smoke.evidence import Evidence, EvidenceList
from stackbuild.smoke.kubernetes import Cluster
from stackbuild.smoke.report import SmokeReport

__all__ = [
    "Access",
    "AuditReport",
    "BadInput",
    "BuildReport",
    "BuiltImage",
    "Bundled",
    "CacheUsage",
    "Catalogue",
    "CheckReport",
    "Cluster",
    "Diff",
    "Event",
    "Evidence",
    "EvidenceList",
    "Examination",
    "Explanation",
    "Fault",
    "Finding",
    "Imported",
    "Listing",
    "Locked",
    "LockedStack",
    "Login",
    "Matrix",
    "Progress",
    "Proposal",
    "Pruned",
    "Published",
    "Rendered",
    "Settings",
    "Signing",
    "SmokeReport",
    "StackbuildError",
    "Unavailable",
    "Verification",
    "Volume",
    "audit_image",
    "audit_prefix",
    "build_and_push",
    "build_stacks",
    "bundle_stack",
    "cache_usage",
    "check_stacks",
    "command_for_a_server",
    "diff_locks",
    "examine_host",
    "explain_logs",
    "image_evidence",
    "import_environment",
    "init_stack",
    "list_stacks",
    "load_settings",
    "lock_stack",
    "plan_matrix",
    "promote_image",
    "propose_updates",
    "prune_cache",
    "push_image",
    "render_stack",
    "run_in_image",
    "smoke_test_here",
    "smoke_test_image",
    "smoke_test_on_cluster",
    "stack_schema",
    "verify_stack",
    "write_report",
]


# The name under which release 0.3 exported it.
Locked = LockedStack
