"""The shape of the facts about CUDA, NVIDIA's cards, and the frameworks' builds for them."""

from __future__ import annotations

from typing import Literal

from stackbuild.facts.rows import Fact, PackageFact, PackageName
from stackbuild.stack import cuda_values, values
from stackbuild.stack.validation import Model


class Toolkit(Fact):
    version: cuda_values.CudaVersion
    # The driver that has all of its features, and the oldest that runs it at all.
    driver: cuda_values.NvidiaDriver
    floor: cuda_values.NvidiaDriver
    # The capabilities that its compiler can make code for.
    targets: tuple[cuda_values.Capability, ...]


class GpuFamily(Fact):
    capability: cuda_values.Capability
    # Forward compatibility is only for these.
    data_centre: tuple[str, ...] = ()
    others: tuple[str, ...] = ()
    # A Jetson runs only the code that was made for its own capability.
    is_jetson: bool = False


class CudaBuild(PackageFact):
    """A framework's build for one CUDA."""

    cuda: cuda_values.CudaVersion
    # The platforms for which the default index has this build. The vendor's index has the rest.
    default_on: tuple[values.PlatformName, ...] = ()
    # Where the vendor's index keeps it, if not where it keeps most.
    index: str | None = None
    cudnn: cuda_values.LibraryVersion | None = None
    nccl: cuda_values.LibraryVersion | None = None
    # The capabilities that it has machine code for, on each platform, and PTX for.
    amd64: tuple[cuda_values.Capability, ...] = ()
    arm64: tuple[cuda_values.Capability, ...] = ()
    ptx: tuple[cuda_values.Capability, ...] = ()
    is_code_confirmed: bool = True


class AddOn(Model):
    """A wheel of the framework's version that gives it CUDA, and requires NVIDIA's wheels.

    It names only the oldest cuDNN and NCCL that it takes, and so do the rows of its builds.
    """

    # With {major}, CUDA's.
    distribution: str
    extra: PackageName
    # Patterns for its name and those of its own parts, which `import` leaves to the lock.
    wheels: tuple[str, ...] = ()
    # The wheels that are numbered as CUDA is. They are held to the stack's `cuda.version`.
    toolkit: tuple[PackageName, ...] = ()

    def name_for(self, cuda: str) -> str:
        return self.distribution.replace("{major}", cuda.partition(".")[0])


class CudaFramework(Fact):
    name: str
    platforms: tuple[values.PlatformName, ...] = ("linux/amd64",)
    # The vendor's own index, and the part of it that has the builds for a CUDA such as {tag} 126.
    vendor: Literal["pytorch", "paddle"] | None = None
    index: str = ""
    # Packages that are built for one CUDA too, and so come from the same index.
    companions: tuple[PackageName, ...] = ()
    # For a framework whose one wheel serves every device.
    add_on: AddOn | None = None
    # For a wheel with a plugin for each CUDA: the start of their paths, before the version.
    plugins: str | None = None
    # Whether that wheel holds an NCCL of its own.
    has_nccl: bool = False
    # The oldest NCCL that it takes, where a build names none.
    oldest_nccl: cuda_values.LibraryVersion | None = None
    # Whether it refuses a cuDNN that is older than the one it was built with.
    is_strict_on_cudnn: bool = True
