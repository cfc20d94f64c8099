frameworks:
  - name: torch
    title: PyTorch
    distribution: torch
    aliases: [pytorch]
    dependencies: [filelock, fsspec, jinja2, markupsafe, mpmath, networkx, sympy, triton, typing-extensions]
    devices: [cpu, ascend, cuda]
    source: the published wheels

releases:
  - {package: torch, versions: "==1.13.*", python: ">=3.7,<3.12", source: the published wheels}
  - {package: torch, versions: ">=2.0,<2.2", python: ">=3.8,<3.12", source: &release "pytorch/pytorch, RELEASE.md"}
  - {package: torch, versions: ">=2.2,<2.5", python: ">=3.8,<3.13", source: *release}
  - {package: torch, versions: ">=2.5,<2.7", python: ">=3.9,<3.14", source: *release}
  - {package: torch, versions: ">=2.7,<2.9", python: ">=3.9,<3.14", glibc: ">=2.28", source: *release}
  - {package: torch, versions: ">=2.9,<2.13", python: ">=3.10,<3.15", glibc: ">=2.28", source: *release}
  - {package: torch, versions: ">=2.13,<2.15", python: ">=3.10,<3.16", glibc: ">=2.28", source: *release}
  - {package: torch, versions: "==2.15.*", python: ">=3.11,<3.16", glibc: ">=2.28", source: the published wheels}
  - {package: torch, versions: "==2.16.*", python: ">=3.11,<3.16", glibc: ">=2.28", source: the published wheels}

needs:
  - package: torch
    pip: [numpy]
    why: without it torch warns at import, and Tensor.numpy() fails
    source: the metadata of the 2.7.1 wheel
  - package: torch
    versions: "<2.3"
    constrain: numpy<2
    why: it was built against numpy 1, so Tensor.numpy() and from_numpy() fail with numpy 2
    source: pytorch/vision issue 8460; pytorch/pytorch issue 107302

build_needs:
  - {package: torch, pip: [ninja, numpy, packaging, setuptools], source: torch/utils/cpp_extension.py}

# Inductor runs g++ for the CPU. Triton, which the CUDA builds require, runs the gcc that g++ brings.
compilers:
  - {package: torch, versions: ">=2.0,<2.2", tool: torch.compile, others: [Triton], apt: [g++], pip: [setuptools<70],
     source: "torch/utils/cpp_extension.py, which imports pkg_resources.packaging; setuptools 70 removed that"}
  - {package: torch, versions: ">=2.2", tool: torch.compile, others: [Triton], apt: [g++], pip: [setuptools],
     source: "torch/_inductor/cpp_builder.py of 2.13.0; triton/runtime/build.py of 3.8.0"}

compile_limits:
  - {package: torch, versions: "<2", why: torch.compile first came with 2.0,
     fix: set framework.version to 2.0.1 or later, source: the release notes of PyTorch 2.0}
  - {package: torch, versions: "==2.0.*", python: ">=3.11", why: &python its torch.compile refuses this Python version,
     fix: set python to 3.10, source: pytorch/pytorch issue 104918}
  - {package: torch, versions: ">=2.1,<2.4", python: ">=3.12", why: *python,
     fix: set python to 3.11, source: pytorch/pytorch issues 120233 and 129327}
  - {package: torch, versions: ">=2.4,<2.6", python: ">=3.13", why: *python,
     fix: set python to 3.12, source: pytorch/pytorch issue 144048}
  - {package: torch, versions: ">=2.6,<2.10", python: ">=3.14", why: *python,
     fix: set python to 3.13, source: pytorch/pytorch pull request 169401}
  - {package: torch, versions: ">=2.10,<2.15", python: ">=3.15", why: *python,
     fix: set python to 3.14, source: torch/_dynamo/eval_frame.py of 2.13.0 and 2.14.1}
  - {package: torch, versions: ">=2.15,<2.17", python: ">=3.16", why: *python,
     fix: set python to 3.15, source: torch/_dynamo/eval_frame.py of 2.15.0 and 2.16.0}
  - {package: torch, device: ascend, why: "torch.compile on an NPU needs a backend from Huawei, which stackbuild does not add",
     fix: "add the backend that your torch_npu documents, such as triton-ascend, to packages.pip",
     source: "Ascend/pytorch, torch_npu/_inductor/__init__.py", confirmed: false}

# PyPI's wheel is a CUDA build even in a stack with no `cuda` key, so this depends on Triton alone.
compiler_switches:
  - package: torch
    versions: ">=2.13,<2.15"
    beside: triton
    env: {TORCH_DISABLE_NATIVE_JIT: "1"}
    why: in eager mode it sends a batched outer product on a GPU to Triton, with no fallback
    source: torch/_native/triton_utils.py and ops/bmm_outer_product of 2.13.0 and 2.14.1; pytorch/pytorch issue 196977

cuda_frameworks:
  - {name: torch, platforms: [amd64, arm64], vendor: pytorch, index: "cu{tag}", companions: [torchvision, torchaudio],
     oldest_nccl: "2", source: *release}

cuda_builds:
  - {package: torch, versions: "==1.13.*", cuda: "11.6", cudnn: 8.3.2.44,
     amd64: &kepler_to_ampere [3.7, 5.0, 6.0, 7.0, 7.5, 8.0, 8.6], source: *release}
  - {package: torch, versions: "==1.13.*", cuda: "11.7", default_on: [amd64], cudnn: 8.5.0.96, amd64: *kepler_to_ampere,
     source: &wheels "the published wheels; pytorch/builder, manywheel/build_cuda.sh; RELEASE.md"}
  - {package: torch, versions: "==2.0.*", cuda: "11.7", default_on: [amd64], cudnn: 8.5.0.96, nccl: 2.14.3, amd64: *kepler_to_ampere, source: *wheels}
  - {package: torch, versions: ">=2.0,<2.4", cuda: "11.8", cudnn: 8.7.0.84,
     amd64: &kepler_to_hopper [3.7, 5.0, 6.0, 7.0, 7.5, 8.0, 8.6, 9.0], source: *release}
  - {package: torch, versions: ">=2.4,<2.8", cuda: "11.8", cudnn: 9.1.0.70, amd64: *kepler_to_hopper, source: *release}
  - {package: torch, versions: "==2.1.*", cuda: "12.1", default_on: [amd64], cudnn: 8.9.2.26, nccl: 2.18.1,
     amd64: &maxwell_to_hopper [5.0, 6.0, 7.0, 7.5, 8.0, 8.6, 9.0], source: *wheels}
  - {package: torch, versions: "==2.2.*", cuda: "12.1", default_on: [amd64], cudnn: 8.9.2.26, nccl: 2.19.3, amd64: *maxwell_to_hopper, source: *wheels}
  - {package: torch, versions: "==2.3.*", cuda: "12.1", default_on: [amd64], cudnn: 8.9.2.26, nccl: 2.20.5, amd64: *maxwell_to_hopper, source: *wheels}
  - {package: torch, versions: "==2.4.*", cuda: "12.1", default_on: [amd64], cudnn: 9.1.0.70, nccl: 2.20.5, amd64: *maxwell_to_hopper, source: *wheels}
  - {package: torch, versions: "==2.4.*", cuda: "12.4", cudnn: 9.1.0.70, amd64: *maxwell_to_hopper, source: *release}
  - {package: torch, versions: "==2.5.*", cuda: "12.1", cudnn: 9.1.0.70, amd64: *maxwell_to_hopper, source: *release}
  - {package: torch, versions: ">=2.5,<2.7", cuda: "12.4", default_on: [amd64], cudnn: 9.1.0.70, nccl: 2.21.5, amd64: *maxwell_to_hopper, source: *wheels}
  - {package: torch, versions: "==2.6.*", cuda: "12.6", cudnn: 9.5.1.17, amd64: *maxwell_to_hopper, source: *release}
  - {package: torch, versions: "==2.7.*", cuda: "12.6", default_on: [amd64], cudnn: 9.5.1.17, nccl: 2.26.2, amd64: *maxwell_to_hopper, source: *wheels}
  - {package: torch, versions: "==2.7.*", cuda: "12.8", cudnn: 9.7.1.26, nccl: 2.26.2,
     amd64: &turing_on [7.5, 8.0, 8.6, 9.0, 10.0, 12.0], ptx: [12.0], is_code_confirmed: false, source: *release}
  - {package: torch, versions: ">=2.8,<2.12", cuda: "12.6", cudnn: 9.10.2.21, amd64: *maxwell_to_hopper, source: *release}
  - {package: torch, versions: "==2.8.*", cuda: "12.8", default_on: [amd64], cudnn: 9.10.2.21, nccl: 2.27.3,
     amd64: &volta_on [7.0, 7.5, 8.0, 8.6, 9.0, 10.0, 12.0], source: *wheels}
  - {package: torch, versions: "==2.8.*", cuda: "12.9", cudnn: 9.10.2.21, source: *release}
  - {package: torch, versions: ">=2.9,<2.11", cuda: "12.9", amd64: *volta_on, ptx: [12.0], is_code_confirmed: false,
     source: "pytorch/pytorch, .ci/manywheel/build_cuda.sh; public projects that pin these files"}
  - {package: torch, versions: ">=2.11,<2.14", cuda: "12.9", amd64: *turing_on, is_code_confirmed: false, confirmed: false,
     source: &pinned "public projects that pin these files of PyTorch's index"}
  - {package: torch, versions: ">=2.9,<2.11", cuda: "12.8", default_on: [amd64], cudnn: 9.10.2.21, nccl: 2.27.5, amd64: *volta_on, source: *wheels}
  - {package: torch, versions: "==2.9.*", cuda: "13.0", cudnn: 9.13.0.50, amd64: *turing_on, source: *release}
  - {package: torch, versions: "==2.10.*", cuda: "13.0", cudnn: 9.15.1.9, nccl: 2.28.9, amd64: *turing_on, source: *release}
  - {package: torch, versions: "==2.11.*", cuda: "12.8", amd64: *turing_on, source: *release}
  - {package: torch, versions: "==2.11.*", cuda: "13.0", default_on: [amd64, arm64], cudnn: 9.19.0.56, nccl: 2.28.9, amd64: *turing_on,
     arm64: &arm [8.0, 9.0, 10.0, 11.0, 12.0], source: *wheels}
  - {package: torch, versions: ">=2.12,<2.15", cuda: "12.6", cudnn: 9.10.2.21, nccl: 2.29.3, amd64: *maxwell_to_hopper, arm64: [8.0, 9.0], source: *release}
  - {package: torch, versions: ">=2.12,<2.14", cuda: "13.0", default_on: [amd64, arm64], cudnn: 9.20.0.48, nccl: 2.29.7, amd64: *turing_on, arm64: *arm, source: *wheels}
  - {package: torch, versions: "==2.14.*", cuda: "13.0", default_on: [amd64, arm64], cudnn: 9.24.0.43, nccl: 2.30.7, amd64: *turing_on, arm64: *arm, source: *wheels}
  - {package: torch, versions: ">=2.12,<2.15", cuda: "13.2", amd64: *turing_on, arm64: *arm, source: *release}
  - {package: torch, versions: "==2.15.*", cuda: "13.0", amd64: *turing_on, arm64: *arm, is_code_confirmed: false, confirmed: false, source: *pinned}
  - {package: torch, versions: "==2.15.*", cuda: "13.2", default_on: [amd64, arm64], cudnn: 9.26.0.51, nccl: 2.30.7, amd64: *turing_on, arm64: *arm, source: the published wheels}
  - {package: torch, versions: "==2.16.*", cuda: "13.2", default_on: [amd64, arm64], cudnn: 9.28.1.4, nccl: 2.32.3, amd64: *turing_on, arm64: *arm, source: the published wheels}
  - {package: torch, versions: ">=2.15,<2.17", cuda: "13.4", amd64: *turing_on, arm64: *arm, is_code_confirmed: false, confirmed: false, source: *pinned}

pairings:
  - {package: torchvision, versions: "==0.14.0", framework: torch, needs: "==1.13.0", source: &pairs "the wheels' own requirements"}
  - {package: torchvision, versions: "==0.14.1", framework: torch, needs: "==1.13.1", source: *pairs}
  - {package: torchvision, versions: "==0.15.1", framework: torch, needs: "==2.0.0", source: *pairs}
  - {package: torchvision, versions: "==0.15.2", framework: torch, needs: "==2.0.1", source: *pairs}
  - {package: torchvision, versions: "==0.16.0", framework: torch, needs: "==2.1.0", source: *pairs}
  - {package: torchvision, versions: "==0.16.1", framework: torch, needs: "==2.1.1", source: *pairs}
  - {package: torchvision, versions: "==0.16.2", framework: torch, needs: "==2.1.2", source: *pairs}
  - {package: torchvision, versions: "==0.17.0", framework: torch, needs: "==2.2.0", source: *pairs}
  - {package: torchvision, versions: "==0.17.1", framework: torch, needs: "==2.2.1", source: *pairs}
  - {package: torchvision, versions: "==0.17.2", framework: torch, needs: "==2.2.2", source: *pairs}
  - {package: torchvision, versions: "==0.18.0", framework: torch, needs: "==2.3.0", source: *pairs}
  - {package: torchvision, versions: "==0.18.1", framework: torch, needs: "==2.3.1", source: *pairs}
  - {package: torchvision, versions: "==0.19.0", framework: torch, needs: "==2.4.0", source: *pairs}
  - {package: torchvision, versions: "==0.19.1", framework: torch, needs: "==2.4.1", source: *pairs}
  - {package: torchvision, versions: "==0.20.0", framework: torch, needs: "==2.5.0", source: *pairs}
  - {package: torchvision, versions: "==0.20.1", framework: torch, needs: "==2.5.1", source: *pairs}
  - {package: torchvision, versions: "==0.21.0", framework: torch, needs: "==2.6.0", source: *pairs}
  - {package: torchvision, versions: "==0.22.0", framework: torch, needs: "==2.7.0", source: *pairs}
  - {package: torchvision, versions: "==0.22.1", framework: torch, needs: "==2.7.1", source: *pairs}
  - {package: torchvision, versions: "==0.23.0", framework: torch, needs: "==2.8.0", source: *pairs}
  - {package: torchvision, versions: "==0.24.0", framework: torch, needs: "==2.9.0", source: *pairs}
  - {package: torchvision, versions: "==0.24.1", framework: torch, needs: "==2.9.1", source: *pairs}
  - {package: torchvision, versions: "==0.25.0", framework: torch, needs: "==2.10.0", source: *pairs}
  - {package: torchvision, versions: "==0.26.0", framework: torch, needs: "==2.11.0", source: *pairs}
  - {package: torchvision, versions: "==0.27.0", framework: torch, needs: "==2.12.0", source: *pairs}
  - {package: torchvision, versions: "==0.27.1", framework: torch, needs: "==2.12.1", source: *pairs}
  - {package: torchvision, versions: "==0.28.0", framework: torch, needs: "==2.13.0", source: *pairs}
  - {package: torchvision, versions: "==0.29.0", framework: torch, needs: "==2.14.0", source: *pairs}
  - {package: torchvision, versions: "==0.29.1", framework: torch, needs: ">=2.14", source: *pairs}
  - {package: torchvision, versions: "==0.29.2", framework: torch, needs: ">=2.14", source: *pairs}
  - {package: torchaudio, versions: "==0.13.0", framework: torch, needs: "==1.13.0", source: *pairs}
  - {package: torchaudio, versions: "==0.13.1", framework: torch, needs: "==1.13.1", source: *pairs}
  - {package: torchaudio, versions: "==2.0.1", framework: torch, needs: "==2.0.0", source: *pairs}
  - {package: torchaudio, versions: "==2.0.2", framework: torch, needs: "==2.0.1", source: *pairs}
  - {package: torchaudio, versions: "==2.1.0", framework: torch, needs: "==2.1.0", source: *pairs}
  - {package: torchaudio, versions: "==2.1.1", framework: torch, needs: "==2.1.1", source: *pairs}
  - {package: torchaudio, versions: "==2.1.2", framework: torch, needs: "==2.1.2", source: *pairs}
  - {package: torchaudio, versions: "==2.2.0", framework: torch, needs: "==2.2.0", source: *pairs}
  - {package: torchaudio, versions: "==2.2.1", framework: torch, needs: "==2.2.1", source: *pairs}
  - {package: torchaudio, versions: "==2.2.2", framework: torch, needs: "==2.2.2", source: *pairs}
  - {package: torchaudio, versions: "==2.3.0", framework: torch, needs: "==2.3.0", source: *pairs}
  - {package: torchaudio, versions: "==2.3.1", framework: torch, needs: "==2.3.1", source: *pairs}
  - {package: torchaudio, versions: "==2.4.0", framework: torch, needs: "==2.4.0", source: *pairs}
  - {package: torchaudio, versions: "==2.4.1", framework: torch, needs: "==2.4.1", source: *pairs}
  - {package: torchaudio, versions: "==2.5.0", framework: torch, needs: "==2.5.0", source: *pairs}
  - {package: torchaudio, versions: "==2.5.1", framework: torch, needs: "==2.5.1", source: *pairs}
  - {package: torchaudio, versions: "==2.6.0", framework: torch, needs: "==2.6.0", source: *pairs}
  - {package: torchaudio, versions: "==2.7.0", framework: torch, needs: "==2.7.0", source: *pairs}
  - {package: torchaudio, versions: "==2.7.1", framework: torch, needs: "==2.7.1", source: *pairs}
  - {package: torchaudio, versions: "==2.8.0", framework: torch, needs: "==2.8.0", source: *pairs}
  - {package: torchaudio, versions: "==2.9.0", framework: torch, needs: "==2.9.0", source: *pairs}
  - {package: torchaudio, versions: "==2.9.1", framework: torch, needs: "==2.9.1", source: *pairs}
  - {package: torchaudio, versions: "==2.10.0", framework: torch, needs: "==2.10.0", source: *pairs}
  - {package: torchaudio, versions: "==2.11.*", framework: torch, needs: ">=2.11", source: *pairs}

imports:
  - module: torch
    distributions: [torch]
    steps:
      - {paths: [torch/lib/libtorch_global_deps.so], is_global: true}
      - {paths: ["nvidia/*/lib/libnvrtc.so.??", "nvidia/*/lib/libnvJitLink.so.??"], versions: ">=2.6"}
      - {paths: ["nvidia/*/lib/libcublasLt.so.??", "nvidia/*/lib/libcublas.so.??", "nvidia/*/lib/libcudnn.so.?"],
         versions: ">=2.14"}
      - {paths: [torch/_C.*so]}
    kernels: [torch/lib/libtorch_cuda.so, torch/lib/libtorch_cuda_cu.so]
    extended_through: [libc10.so, libtorch_cpu.so, libtorch_python.so]
    source: torch/__init__.py of 2.2.2 to 2.14.1

openings:
  - {by: [libtorch_cuda.so], names: [libtorch_cuda_linalg.so, libcaffe2_nvrtc.so], if_missing: ignore,
     source: "pytorch/pytorch, aten/src/ATen/DynamicLibrary.h and its callers"}

libraries:
  - names: [libc10*.so, libtorch*.so]
    symbols: [_ZN3c10, _ZNK3c10, _ZN2at, _ZNK2at, _ZN5torch, _ZNK5torch, _ZN6caffe2, _ZTIN3c10, _ZTVN5torch, aoti_, torch_]
    fix: install the build of torch that it was made for
    mismatch: it was built for another torch version; use a release for this version, or build it from source
    source: readelf on the wheels
