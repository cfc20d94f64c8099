frameworks:
  - name: tensorflow
    title: TensorFlow
    distribution: tensorflow
    devices: [cpu, cuda]
    dependencies: [absl-py, astunparse, flatbuffers, gast, google-pasta, grpcio, h5py, keras, libclang, ml-dtypes, namex,
                   numpy, opt-einsum, optree, protobuf, tensorflow-estimator, tensorflow-io-gcs-filesystem, termcolor, wrapt]
    x86_flags: [avx]
    source: the wheels of 2.15.1 to 2.22.1

releases:
  - {package: tensorflow, versions: ">=2.12.0,<=2.13.1", python: ">=3.8,<3.12", source: &tested "tensorflow/docs, site/en/install/source.md"}
  - {package: tensorflow, versions: ">=2.15.0,<=2.15.1", python: ">=3.9,<3.12", source: &wheels the published wheels}
  - {package: tensorflow, versions: ">=2.16.1,<=2.19.1", python: ">=3.9,<3.13", source: *wheels}
  - {package: tensorflow, versions: "==2.20.0", python: ">=3.9,<3.14", source: *wheels}
  - {package: tensorflow, versions: "==2.21.0", python: ">=3.10,<3.14", glibc: ">=2.27", source: *wheels}
  - {package: tensorflow, versions: ">=2.22.0,<=2.22.1", python: ">=3.10,<3.15", glibc: ">=2.27", source: *wheels}

# tensorflow-cpu is smaller, but it has no build for arm64, and libraries require the plain name.
supplies:
  - {package: tensorflow, device: cpu, beside: tensorflow-cpu, distribution: tensorflow-cpu, source: *wheels}

needs:
  - {package: tensorflow, versions: "<2.14", device: cuda, cuda: "==11.*", pip: [nvidia-cuda-nvcc-cu11],
     why: "XLA needs ptxas and libdevice, which conda-forge's cudatoolkit does not have in CUDA's layout",
     source: "openxla/xla, cuda_root_path.cc"}

compilers:
  - {package: tensorflow, tool: XLA, source: "the wheel contains XLA, and the and-cuda extra brings ptxas and libdevice"}

cuda_frameworks:
  - name: tensorflow
    add_on:
      distribution: tensorflow
      extra: and-cuda
      toolkit: [nvidia-cuda-runtime-cu12, nvidia-cuda-nvcc-cu12, nvidia-cuda-nvrtc-cu12, nvidia-cuda-cupti-cu12]
    source: the metadata of 2.15.1 to 2.22.1

# 2.13 has no extra, and up to 2.19 it pins each library. Later releases are built with CUDA 12.5,
# and accept any later 12.x. The extra of 2.15.0 requires TensorRT wheels, which 2.15.0.post1 dropped.
cuda_builds:
  - {package: tensorflow, versions: ">=2.12.0,<=2.13.1", cuda: "11.8", default_on: [amd64], cudnn: 8.6.0, source: *tested}
  - {package: tensorflow, versions: ">=2.15.0.post1,<=2.15.1", cuda: "12.2", default_on: [amd64], cudnn: 8.9.4.25, nccl: 2.16.5,
     amd64: [5.0, 6.0, 7.0, 7.5, 8.0], ptx: [8.0], source: &info the metadata and build_info.py of each wheel}
  - {package: tensorflow, versions: ">=2.16.1,<=2.16.2", cuda: "12.3", default_on: [amd64], cudnn: 8.9.7.29, nccl: 2.19.3,
     amd64: [5.0, 6.0, 7.0, 8.0, 9.0], ptx: [9.0], source: *info}
  - {package: tensorflow, versions: ">=2.17.0,<=2.17.1", cuda: "12.3", default_on: [amd64], cudnn: 8.9.7.29, nccl: 2.19.3,
     amd64: &code [6.0, 7.0, 8.0, 8.9, 9.0], ptx: [9.0], source: *info}
  - {package: tensorflow, versions: ">=2.18.0,<=2.18.1", cuda: "12.5", default_on: [amd64], cudnn: 9.3.0.75, nccl: 2.21.5,
     amd64: *code, ptx: [9.0], source: *info}
  - {package: tensorflow, versions: ">=2.19.0,<=2.19.1", cuda: "12.5", default_on: [amd64], cudnn: 9.3.0.75, nccl: 2.23.4,
     amd64: *code, ptx: [9.0], source: *info}
  - {package: tensorflow, versions: "==2.20.0", cuda: "12.5", cudnn: 9.3.0.75, nccl: 2.25.1,
     amd64: *code, ptx: [9.0], source: *info}
  - {package: tensorflow, versions: "==2.20.0", cuda: "12.6", cudnn: 9.3.0.75, nccl: 2.25.1,
     amd64: *code, ptx: [9.0], source: *info}
  - {package: tensorflow, versions: "==2.20.0", cuda: "12.8", cudnn: 9.3.0.75, nccl: 2.25.1,
     amd64: *code, ptx: [9.0], source: *info}
  - {package: tensorflow, versions: "==2.20.0", cuda: "12.9", default_on: [amd64], cudnn: 9.3.0.75, nccl: 2.25.1,
     amd64: *code, ptx: [9.0], source: *info}
  - {package: tensorflow, versions: "==2.21.0", cuda: "12.5", cudnn: 9.3.0.75, nccl: 2.27.7,
     amd64: *code, ptx: [9.0], source: *info}
  - {package: tensorflow, versions: "==2.21.0", cuda: "12.6", cudnn: 9.3.0.75, nccl: 2.27.7,
     amd64: *code, ptx: [9.0], source: *info}
  - {package: tensorflow, versions: "==2.21.0", cuda: "12.8", cudnn: 9.3.0.75, nccl: 2.27.7,
     amd64: *code, ptx: [9.0], source: *info}
  - {package: tensorflow, versions: "==2.21.0", cuda: "12.9", default_on: [amd64], cudnn: 9.3.0.75, nccl: 2.27.7,
     amd64: *code, ptx: [9.0], source: *info}
  - {package: tensorflow, versions: ">=2.22.0,<=2.22.1", cuda: "12.5", cudnn: 9.10.2.21, nccl: 2.30.7,
     amd64: *code, ptx: [9.0], source: &binaries the metadata of each wheel; cuda_config.h and the GPU code of 2.22.1}
  - {package: tensorflow, versions: ">=2.22.0,<=2.22.1", cuda: "12.6", cudnn: 9.10.2.21, nccl: 2.30.7,
     amd64: *code, ptx: [9.0], source: *binaries}
  - {package: tensorflow, versions: ">=2.22.0,<=2.22.1", cuda: "12.8", cudnn: 9.10.2.21, nccl: 2.30.7,
     amd64: *code, ptx: [9.0], source: *binaries}
  - {package: tensorflow, versions: ">=2.22.0,<=2.22.1", cuda: "12.9", default_on: [amd64], cudnn: 9.10.2.21, nccl: 2.30.7,
     amd64: *code, ptx: [9.0], source: *binaries}

imports:
  - module: tensorflow
    distributions: [tensorflow, tensorflow-cpu]
    steps:
      - {paths: [tensorflow/python/_pywrap_tensorflow_internal.so]}
    kernels: [tensorflow/libtensorflow_cc.so.2]
    source: tensorflow/python/pywrap_tensorflow.py of 2.22.1

# It links to none of CUDA's libraries. If it cannot open one of them, it logs a warning and runs on
# the CPU.
openings:
  - {by: &loader [libtensorflow_framework.so.2], package: tensorflow, versions: ">=2.15,<2.23", device: cuda, framework: tensorflow,
     names: [libcudart.so.12, libcublas.so.12, libcublasLt.so.12, libcufft.so.11, libcusolver.so.11, libcusparse.so.12],
     source: &opened "openxla/xla, TryDlopenCUDALibraries; cuda_config.h in the wheels"}
  - {by: *loader, package: tensorflow, versions: ">=2.15,<2.18", device: cuda, framework: tensorflow,
     names: [libcudnn.so.8], source: *opened}
  - {by: *loader, package: tensorflow, versions: ">=2.18,<2.23", device: cuda, framework: tensorflow,
     names: [libcudnn.so.9], source: *opened}
  - {by: *loader, package: tensorflow, versions: ">=2.16,<2.23", device: cuda, framework: tensorflow,
     names: [libnccl.so.2, libcupti.so.12], if_missing: warning, source: the DsoLoader functions in the wheel of 2.22.1}
