"""Holds the part of a lock that goes under /opt/python, which is resolved as a unit."""

from __future__ import annotations

from dataclasses import dataclass

from stackbuild.lockfile.locked_file import LockedFile
from stackbuild.lockfile.model import Amendment, CudaLock, PlatformLock, ProjectBuild, SourceBuild


@dataclass(frozen=True)
class PythonPart:
    """The conda packages, wheels and source builds of one platform."""

    conda: tuple[LockedFile, ...]
    wheels: tuple[LockedFile, ...]
    cuda: CudaLock | None
    sources: tuple[SourceBuild, ...]
    # The conda packages that source builds get in addition to the image's.
    nvcc: tuple[LockedFile, ...]
    project: ProjectBuild | None
    amendments: tuple[Amendment, ...]

    @classmethod
    def of(cls, lock: PlatformLock) -> PythonPart:
        """Extract the Python part of a platform's lock."""
        nvcc = lock.toolchain.conda if lock.toolchain else ()
        return cls(
            lock.conda,
            lock.wheels,
            lock.cuda,
            lock.sources or (),
            nvcc,
            lock.project,
            lock.amendments or (),
        )

    @property
    def versions(self) -> dict[str, str]:
        """The version of each Python package, including those built from source."""
        archives = (source.archive for source in self.sources)
        return {file.name: file.version for file in (*self.wheels, *archives)}

    @property
    def builds(self) -> tuple[SourceBuild | ProjectBuild, ...]:
        return (*self.sources, self.project) if self.project else self.sources

    @property
    def conda_files(self) -> tuple[LockedFile, ...]:
        return (*self.conda, *self.nvcc)

    @property
    def pip_files(self) -> tuple[LockedFile, ...]:
        """The wheels and sdists of the source builds, then the image's wheels.

        The image's come last, so that they take precedence if a name occurs twice.
        """
        tools = (wheel for build in self.builds for wheel in build.wheels)
        return (*tools, *(source.archive for source in self.sources), *self.wheels)

    @property
    def files(self) -> tuple[LockedFile, ...]:
        return (*self.conda_files, *self.pip_files)
