"""The `ascend` and `cuda` keys of a stack file, as types."""

from __future__ import annotations

from typing import Annotated

from pydantic import BeforeValidator, Field

from stackbuild.stack import cuda_values, values
from stackbuild.stack.validation import Model
from stackbuild.stack.values import Listed


class Installer(Model):
    """The location of one CANN installer."""

    source: values.Place = Field(
        alias="from",
        description="A path or a URL. {machine} stands for aarch64 or x86_64.",
        examples=["cann/toolkit-{machine}.run"],
    )
    sha256: values.Sha256 | dict[values.PlatformName, values.Sha256] | None = Field(
        None, description="One hash, or one per platform. If set, locking does not need the file."
    )


_OneInstaller = Annotated[
    Installer | None,
    BeforeValidator(
        lambda value: {"from": value} if isinstance(value, str) else value,
        json_schema_input_type=Installer | str,
    ),
]


class Installers(Model):
    """The location of each CANN installer."""

    # The installer of the CANN toolkit.
    toolkit: _OneInstaller = None
    # The installer of the chip's kernels, which are called ops from CANN 8.5 on.
    kernels: _OneInstaller = None
    # The installer of the NNAL acceleration library.
    nnal: _OneInstaller = None


class AcceleratorSection(Model):
    """The settings under an accelerator's key in a stack file."""


class Ascend(AcceleratorSection):
    """The settings of a stack for Huawei Ascend NPUs."""

    cann: values.CannName | None = Field(
        None, description="The CANN version. Default: the one that the framework needs."
    )
    chip: values.ChipName | None = Field(None, description="The chip, as `npu-smi info` shows it.")
    driver: values.DriverVersion | None = Field(
        None, description="The driver version of the target hosts."
    )
    kernels: bool = Field(True, description="Install the chip's kernels (ops from CANN 8.5 on).")
    nnal: bool = Field(False, description="Also install the NNAL acceleration library.")
    installers: values.Place | Installers | None = Field(
        None,
        description="A directory or URL with Huawei's installers, or the location of each one. "
        "Default: Huawei's server.",
    )


class Cuda(AcceleratorSection):
    """The settings of a stack for NVIDIA GPUs."""

    version: cuda_values.CudaVersion | None = Field(
        None,
        description="The CUDA version, which selects the framework's build. "
        "Default: that of the build on the default package index.",
    )
    cudnn: cuda_values.LibraryVersion | None = Field(
        None, description="The cuDNN version. Default: the one that the framework's build uses."
    )
    nccl: cuda_values.LibraryVersion | None = Field(
        None, description="The NCCL version. Default: the one that the framework's build uses."
    )
    gpus: Annotated[tuple[cuda_values.GpuName, ...], Listed] = Field(
        (), description="The GPUs that the image must run on, by name or compute capability."
    )
    driver: cuda_values.NvidiaDriver | None = Field(
        None, description="The driver version of the target hosts."
    )
    devel: bool = Field(False, description="Add nvcc, its headers and g++.")
    rdma: bool = Field(False, description="Add the InfiniBand libraries.")
    mpi: bool = Field(False, description="Add Open MPI.")
