frameworks:
  - name: jax
    title: JAX
    distribution: jax
    devices: [cpu, cuda]
    dependencies: [jaxlib, ml-dtypes, numpy, opt-einsum, scipy]
    x86_flags: [avx]
    source: the wheels of jax and jaxlib 0.10.2

releases:
  - {package: jax, versions: "==0.4.30", python: ">=3.9,<3.13", source: &jaxlib the published wheels of jaxlib}
  - {package: jax, versions: ">=0.4.31,<=0.4.33", python: ">=3.10,<3.13", source: *jaxlib}
  - {package: jax, versions: ">=0.4.34,<=0.6.2", python: ">=3.10,<3.14", source: *jaxlib}
  - {package: jax, versions: "==0.7.0", python: ">=3.11,<3.14", source: *jaxlib}
  - {package: jax, versions: ">=0.7.1,<=0.10.2", python: ">=3.11,<3.15", glibc: ">=2.27", source: *jaxlib}
  - {package: jax, versions: "==0.11.0", python: ">=3.12,<3.15", glibc: ">=2.27", source: *jaxlib}
  - {package: jax, versions: ">=0.11.1,<=0.12.1", python: ">=3.12,<3.16", glibc: ">=2.27", source: *jaxlib}
  - {package: jax, versions: "==0.12.2", python: ">=3.12,<3.16", glibc: ">=2.27", source: the published wheels}

# Before 0.4.30, jaxlib and NVIDIA's wheels came only with an extra of jax.
needs:
  - {package: jax, versions: "<0.4.30", pip: ["jax[cpu]"], why: it does not require jaxlib,
     source: &metadata the metadata of jax 0.4.20 to 0.4.30}
  - {package: jax, versions: ">=0.4.25,<0.4.30", device: cuda, pip: ["jax[cuda12]"],
     why: its CUDA plugin does not require NVIDIA's wheels, source: *metadata}
  - {package: jax, versions: "<0.4.29", device: cuda, constrain: nvidia-cudnn-cu12<9,
     why: it was built for cuDNN 8, source: *metadata}

compilers:
  - {package: jax, tool: jax.jit, source: "jaxlib contains XLA, and the CUDA plugin's with-cuda extra brings ptxas"}

cuda_frameworks:
  - name: jax
    add_on:
      distribution: jax-cuda{major}-plugin
      extra: with-cuda
      wheels: [jax-cuda*-plugin, jax-cuda*-pjrt]
      # From CUDA 13 on, the names have no suffix. nvJitLink is not constrained, since it must be
      # at least as new as every other CUDA library.
      toolkit: [nvidia-cuda-runtime-cu12, nvidia-cuda-nvcc-cu12, nvidia-cuda-nvrtc-cu12, nvidia-cuda-cupti-cu12,
                nvidia-cuda-runtime, nvidia-cuda-nvcc, nvidia-cuda-nvrtc, nvidia-cuda-cupti,
                nvidia-nvvm, nvidia-cuda-crt]
    source: the metadata of jax-cuda12-plugin and jax-cuda13-plugin 0.10.2

# XLA compiles most kernels at run time. These capabilities are those of its precompiled kernels.
cuda_builds:
  - {package: jax, versions: "==0.4.30", cuda: "12.3", default_on: [amd64], cudnn: 9.0.0, nccl: 2.18.1,
     amd64: &hopper [5.0, 6.0, 7.0, 8.0, 9.0], ptx: [9.0], source: &plugin the metadata and the binaries of the CUDA plugin}
  - {package: jax, versions: ">=0.4.31,<=0.4.35", cuda: "12.3", default_on: [amd64], cudnn: 9.1.0, nccl: 2.18.1,
     amd64: *hopper, ptx: [9.0], source: *plugin}
  # These were built with CUDA 12.3, but require the compiler of 12.6. 0.4.37 and 0.5.2 have no plugin.
  - {package: jax, versions: ">=0.4.36,<=0.5.3,!=0.4.37,!=0.5.2", cuda: "12.6", default_on: [amd64], cudnn: 9.1.0, nccl: 2.18.1,
     amd64: *hopper, ptx: [9.0], source: *plugin}
  - {package: jax, versions: ">=0.6.0,<=0.7.0", cuda: "12.8", default_on: [amd64], cudnn: 9.8.0, nccl: 2.18.1,
     amd64: &blackwell [5.0, 6.0, 7.0, 8.0, 9.0, 10.0, 12.0], ptx: [12.0], source: *plugin}
  - {package: jax, versions: ">=0.7.1,<=0.10.1", cuda: "12.9", default_on: [amd64], cudnn: 9.8.0, nccl: 2.18.1,
     amd64: *blackwell, ptx: [12.0], source: *plugin}
  - {package: jax, versions: ">=0.10.2,<=0.11.1", cuda: "12.9", default_on: [amd64], cudnn: 9.8.0, nccl: 2.18.1,
     amd64: &thor_12 [5.0, 6.0, 7.0, 8.0, 9.0, 10.0, 10.1, 12.0], ptx: [12.0], source: *plugin}
  - {package: jax, versions: ">=0.11.2,<=0.12.1", cuda: "12.9", default_on: [amd64], cudnn: 9.10.2.21, nccl: 2.18.1,
     amd64: *thor_12, ptx: [12.0], source: *plugin}
  - {package: jax, versions: ">=0.7.2,<=0.10.1", cuda: "13.0", cudnn: 9.12.0.46, nccl: 2.27.7,
     amd64: [7.5, 8.0, 9.0, 10.0, 12.0], ptx: [12.0], source: *plugin}
  - {package: jax, versions: ">=0.10.2,<=0.12.0.1", cuda: "13.0", cudnn: 9.12.0.46, nccl: 2.27.7,
     amd64: &thor_13 [7.5, 8.0, 9.0, 10.0, 11.0, 12.0], ptx: [12.0], source: *plugin}
  - {package: jax, versions: "==0.12.1", cuda: "13.4", cudnn: 9.12.0.46, nccl: 2.27.7,
     amd64: *thor_13, ptx: [12.0], source: *plugin}

flaws:
  - package: cudnn
    versions: ">=9.8,<9.10.1"
    framework: jax
    why: JAX rejects cuDNN 9.10.0, and also earlier versions when it uses cuBLAS 12.9 on several GPUs
    fix: use cuDNN 9.10.2 (in a stack file, cuda.cudnn)
    source: &start jax_plugins/xla_cuda12/__init__.py of 0.10.2

imports:
  - module: jax
    distributions: [jax]
    steps:
      - {paths: [jaxlib/cpu_feature_guard.so]}
      - {paths: [jaxlib/_jax.so, jaxlib/xla_extension.so]}
    source: jax/_src/lib/__init__.py of 0.10.2
  - module: jax_plugins
    distributions: [jax-cuda12-pjrt, jax-cuda13-pjrt]
    steps:
      - {paths: ["nvidia/*/lib/libcudart.so.??", "nvidia/*/lib/libnvrtc.so.??", "nvidia/*/lib/libcublas.so.??",
                 "nvidia/*/lib/libcublasLt.so.??", nvidia/nccl/lib/libnccl.so.2, "nvidia/*/lib/libcupti.so.??",
                 "nvidia/*/lib/libcusparse.so.??", "nvidia/*/lib/libcusolver.so.??", "nvidia/*/lib/libcufft.so.??",
                 nvidia/nvshmem/lib/libnvshmem_host.so.3, nvidia/cudnn/lib/libcudnn.so.9]}
      - {paths: [jax_plugins/xla_cuda*/xla_cuda_plugin.so]}
    kernels: [jax_plugins/xla_cuda*/xla_cuda_plugin.so]
    source: *start

# The plugin links to none of CUDA's libraries, so only these rows show that one is missing.
openings:
  - {by: &xla [xla_cuda_plugin.so], package: jax-cuda12-pjrt, source: *start,
     names: [libcudart.so.12, libcublas.so.12, libcupti.so.12, libcusparse.so.12, libcufft.so.11]}
  - {by: *xla, package: jax-cuda12-pjrt, versions: ">=0.4.29", names: [libcudnn.so.9], source: *start}
  - {by: *xla, package: jax-cuda12-pjrt, names: [libcusolver.so.11, libnccl.so.2], if_missing: warning, source: *start}
  - {by: *xla, package: jax-cuda13-pjrt, source: *start,
     names: [libcudart.so.13, libcublas.so.13, libcupti.so.13, libcusparse.so.12, libcufft.so.12, libcudnn.so.9]}
  - {by: *xla, package: jax-cuda13-pjrt, names: [libcusolver.so.12, libnccl.so.2], if_missing: warning, source: *start}

modules:
  - {role: essential, paths: [jaxlib/_jax.so, jaxlib/xla_extension.so, jaxlib/cpu/*, ml_dtypes/*], source: what importing jax 0.10.2 loads}
