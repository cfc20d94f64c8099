"""Plans the steps that copy the stack's `files` and `models`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from stackbuild.copies.layers import Group, data_layers, split_files, title_of
from stackbuild.copies.locked import downloaded_copy, model_copies
from stackbuild.copies.model import Copy
from stackbuild.copies.placement import reconciled
from stackbuild.copies.scan import LocalFiles, scan_entry
from stackbuild.findings import Finding
from stackbuild.lockfile.model import PlatformLock
from stackbuild.oci.entries import Owner
from stackbuild.packages.cuda_links import CUDA_HOME
from stackbuild.packages.prefix import PREFIX, Prefix
from stackbuild.plan.steps import FilesStep, Step
from stackbuild.stack.file import StackFile


@dataclass(frozen=True)
class Copies:
    """Everything that a stack copies into its image."""

    # One for each entry of `files`.
    files: tuple[Copy, ...]
    models: tuple[Copy, ...]
    # What the scan of the local files found.
    findings: tuple[Finding, ...]

    @classmethod
    def of(cls, file: StackFile, lock: PlatformLock, local: LocalFiles) -> Copies:
        """Scan the stack's local files, and take the others from its lock.

        An earlier lock, which `diff` plans with, may lack some of them.
        """
        downloads = {one.file: one for one in lock.data or ()}
        files, findings = [], []
        for index, entry in enumerate(file.stack.files):
            if not entry.is_url:
                copy, found = scan_entry(file, index, local)
                files.append(copy)
                findings += found
            elif locked := downloads.get(entry.source):
                files.append(downloaded_copy(entry, locked, file.where("files", index)))
        models = list(model_copies(file, lock.models or ()))
        every = reconciled([*models, *files])
        return cls(tuple(every[len(models) :]), tuple(every[: len(models)]), tuple(findings))


@dataclass(frozen=True)
class FilePlanner:
    """Makes the steps for copies.

    `system` holds the steps of the base. The later steps fill Python's prefix, and the directories
    `installed`.
    """

    system: tuple[Step, ...]
    installed: Sequence[str]
    owner: Owner
    prefix: Prefix

    def steps(self, copies: Copies, lower: tuple[Step, ...]) -> Iterator[FilesStep]:
        """Yield the steps of the models, of the large files, and then of the other files."""
        large, rest = split_files(copies.files)
        by_entry: dict[str, Group] = {}
        for copy in copies.models:
            by_entry[copy.name] = (*by_entry.get(copy.name, ()), copy)
        for layer in data_layers([*by_entry.values(), large]):
            yield self._step(title_of(layer), layer, lower, is_data=True)
        if rest:
            yield self._step("the stack's files", rest, lower, is_data=False)

    def _step(self, title: str, layer: Group, lower: tuple[Step, ...], is_data: bool) -> FilesStep:
        # Most copies stay clear of the packages, and so need not be made again when those change.
        below = lower if any(map(self._reaches_packages, layer)) else self.system
        return FilesStep(title, below, layer, self.owner, self.prefix, is_data)

    def _reaches_packages(self, copy: Copy) -> bool:
        roots = [f"{root}/" for root in (f"/{PREFIX}", CUDA_HOME, *self.installed)]
        paths = (f"{copy.path_of(item).rstrip('/')}/" for item in copy.items)
        return any(path.startswith(root) for path in paths for root in roots)
