frameworks:
  - name: mindspore
    title: MindSpore
    distribution: mindspore
    dependencies: [asttokens, astunparse, numpy, packaging, pillow, protobuf, psutil, scipy, six]
    devices: [cpu, ascend, cuda]
    any_wheel_is_for: linux/arm64
    source: the wheels of 2.0.0, 2.7.0, 2.7.1 and 2.10.0

releases:
  - {package: mindspore, versions: "==1.8.1", python: &py37 ">=3.7,<3.10", cann: 5.1.RC2, accepts: ["1.82"],
     source: &list "mindspore-ai/docs, resource/release/release_list_en.md; run_check/_check_version.py at each tag"}
  - {package: mindspore, versions: "==1.9.0", python: *py37, cann: 6.0.RC1, accepts: ["1.83"], source: *list}
  - {package: mindspore, versions: ">=1.10.0,<=1.10.1", python: *py37, cann: 6.0.1, accepts: ["1.84"], source: *list}
  - {package: mindspore, versions: ">=2.0.0rc1,<=2.0.0", python: *py37, cann: 6.3.RC1, accepts: ["6.11", "6.3"], source: *list}
  - {package: mindspore, versions: ">=2.1.0,<=2.1.1", python: *py37, cann: 6.3.RC2, accepts: ["6.4"], source: *list}
  - {package: mindspore, versions: "==2.2.0", python: *py37, cann: 7.0.RC1, accepts: ["7.0"], source: *list}
  - {package: mindspore, versions: "==2.2.1", python: *py37, cann: 7.0.RC1.3, accepts: ["7.0"], source: *list}
  - {package: mindspore, versions: ">=2.2.10,<=2.2.14", python: *py37, cann: 7.0.0, accepts: ["7.1"], source: *list}
  - {package: mindspore, versions: ">=2.3.0rc1,<=2.3.0rc2", python: *py37, cann: 8.0.RC1, accepts: ["7.2"], source: *list}
  - {package: mindspore, versions: ">=2.3.0,<=2.3.1", python: ">=3.8,<3.11", cann: 8.0.RC2, accepts: ["7.2", "7.3"], source: *list}
  - {package: mindspore, versions: ">=2.4.0,<=2.4.1", python: &py39 ">=3.9,<3.12", cann: 8.0.RC3, accepts: ["7.3", "7.5"], source: *list}
  - {package: mindspore, versions: ">=2.4.10,<=2.5.0", python: *py39, cann: 8.0.0, accepts: ["7.5", "7.6"], source: *list}
  - {package: mindspore, versions: ">=2.6.0rc1,<=2.6.0", python: *py39, cann: 8.1.RC1, accepts: ["7.6", "7.7"], source: *list}
  - {package: mindspore, versions: "==2.7.0", python: *py39, cann: 8.2.RC1, accepts: ["7.7", "7.8", "8.2"],
     needs_kernels: true, source: &wheels the published wheels; ascend-deployer 26.0.0}
  - {package: mindspore, versions: ">=2.7.1,<=2.7.1.post1", python: *py39, cann: 8.3.RC1, accepts: ["7.8", "8.2", "8.3"],
     needs_kernels: true, source: *wheels}
  - {package: mindspore, versions: "==2.7.2", python: &py312 ">=3.9,<3.13", cann: 8.5.0, accepts: ["8.5"], source: *wheels}
  - {package: mindspore, versions: "==2.8.0", python: *py312, cann: 8.5.0, accepts: ["8.2", "8.3", "8.5"], source: *wheels}
  - {package: mindspore, versions: "==2.9.0", python: *py312, cann: 9.0.0, accepts: ["8.2", "8.3", "8.5", "9.0"], source: *wheels}
  - {package: mindspore, versions: "==2.10.0", python: ">=3.10,<3.13", cann: 9.1.0, accepts: ["8.2", "8.3", "8.5", "9.0", "9.1"], source: *wheels}

supplies:
  - package: mindspore
    versions: "==1.10.1"
    device: ascend
    distribution: mindspore-ascend
    url: https://ms-release.obs.cn-north-4.myhuaweicloud.com/{version}/MindSpore/ascend/{machine}/mindspore_ascend-{version}-{tag}-linux_{machine}.whl
    requires: &requires_of_1 [numpy>=1.17.0, scipy>=1.5.2, protobuf>=3.13.0, asttokens>=2.0.0, pillow>=6.2.0,
               packaging>=20.0, psutil>=5.6.1, astunparse>=1.6.3, decorator]
    source: *list
  - package: mindspore
    versions: "<2.0.0a0"
    device: cuda
    distribution: mindspore-gpu
    url: https://ms-release.obs.cn-north-4.myhuaweicloud.com/{version}/MindSpore/gpu/{machine}/cuda-{cuda}/mindspore_gpu-{version}-{tag}-linux_{machine}.whl
    requires: *requires_of_1
    source: *list
  - {package: mindspore, versions: "<2.0.0a0", device: ascend, distribution: mindspore-ascend, source: *list}
  - package: mindspore
    versions: ">=2.1,<=2.3.0rc2"
    url: &unified https://ms-release.obs.cn-north-4.myhuaweicloud.com/{version}/MindSpore/unified/{machine}/mindspore-{version}-{tag}-linux_{machine}.whl
    requires: [numpy>=1.17.0, scipy>=1.5.4, protobuf>=3.13.0, asttokens>=2.0.4, pillow>=6.2.0, packaging>=20.0,
               psutil>=5.6.1, astunparse>=1.6.3]
    source: &setup setup.py at each tag
  - package: mindspore
    versions: ">=2.3.0,<=2.6.0"
    url: *unified
    requires: ["numpy>=1.20.0,<2.0.0", scipy>=1.5.4, protobuf>=3.13.0, asttokens>=2.0.4, pillow>=6.2.0,
               packaging>=20.0, psutil>=5.6.1, astunparse>=1.6.3]
    source: *setup

needs:
  - package: mindspore
    apt: [libgomp1]
    why: its core library links libgomp.so.1
    source: readelf on the wheels of 2.0.0 and 2.10.0
  - package: mindspore
    versions: "<=2.0.0"
    constrain: pillow<10
    why: "`import mindspore` uses Image.ANTIALIAS, which Pillow 10 removed"
    source: importing 2.0.0 with Pillow 9.5.0 and 10.0.0
  - package: mindspore
    versions: "<=2.0.0"
    constrain: numpy<1.24
    why: some layers, summaries and dataset tools use np.float and np.int, which numpy 1.24 removed
    source: the code of the 2.0.0 wheel
    confirmed: false
  - package: mindspore
    versions: ">2.0.0,<=2.3.0rc2"
    constrain: numpy<2
    why: it is older than numpy 2, and later releases declare this bound
    source: setup.py of MindSpore 2.3.0
    confirmed: false
  - package: mindspore
    versions: "<=2.9.0"
    constrain: protobuf<3.21
    why: its generated protobuf modules use an old format that protobuf 4 rejects
    source: the _pb2.py files of the wheels from 1.8.1 to 2.9.0
    confirmed: false
  - package: mindspore
    versions: ">=2.4,<=2.6.0"
    pip: [safetensors, dill]
    why: 2.7 requires them, and it is not known which release first needed them
    source: the metadata of the 2.7.0 wheel
    confirmed: false

omissions:
  - package: mindspore
    versions: ">=2.0.0a0"
    device: cpu
    paths: &cuda_plugins [mindspore/lib/plugin/gpu*/*, mindspore/lib/plugin/libmindspore_gpu.so*]
    why: these are its CUDA plugins
    source: &x86 the x86_64 wheels of 2.0.0 and 2.7.1
  - {package: mindspore, versions: ">=2.0.0a0", device: ascend, paths: *cuda_plugins, why: these are its CUDA plugins,
     source: *x86}
  - {package: mindspore, cuda: "!=10.1", why: &other it is for another CUDA, source: *x86,
     paths: [mindspore/lib/plugin/gpu10.1/*, mindspore/lib/plugin/libmindspore_gpu.so.10.1, mindspore/lib/plugin/gpu/libcuda_ops.so.10]}
  - {package: mindspore, cuda: "!=11.1", why: *other, source: *x86,
     paths: [mindspore/lib/plugin/gpu11.1/*, mindspore/lib/plugin/libmindspore_gpu.so.11.1]}
  - {package: mindspore, cuda: "!=11.6", why: *other, source: *x86,
     paths: [mindspore/lib/plugin/gpu11.6/*, mindspore/lib/plugin/libmindspore_gpu.so.11.6]}
  - {package: mindspore, beside: nccl, paths: [mindspore/lib/*libnccl.so.2], optional: false,
     why: &replaced conda-forge's NCCL takes its place, source: *x86}
  - {package: mindspore-gpu, beside: nccl, paths: [mindspore/lib/libnccl.so.2], optional: false,
     why: *replaced, source: the wheels of 1.8.1 to 1.10.0}

compilers:
  - {package: mindspore, tool: graph mode, source: running 2.0.0 in an image with no compiler}

cuda_frameworks:
  - {name: mindspore, plugins: mindspore/lib/plugin/libmindspore_gpu.so., has_nccl: true, oldest_nccl: "2.7",
     is_strict_on_cudnn: false, source: run_check/_check_version.py and the plugins of 2.0.0 to 2.10.0}

cuda_builds:
  - {package: mindspore, versions: ">=1.8.1,<=2.0.0", cuda: "10.1", cudnn: "7.6", nccl: 2.7.6,
     source: &gpu "mindspore-ai/docs, the GPU install guides; cmake/external_libs/nccl.cmake at each tag"}
  - {package: mindspore, versions: ">=1.8.1,<=2.0.0", cuda: "11.1", cudnn: "8.0", nccl: 2.7.6, source: *gpu}
  - {package: mindspore, versions: "==2.0.0", cuda: "11.6", default_on: [amd64], cudnn: "8.5", nccl: 2.7.6,
     amd64: [6.0, 6.1, 7.0, 7.5, 8.0], ptx: [6.0, 8.6], source: cuobjdump on the wheel}
  - {package: mindspore, versions: ">=2.1,<2.3.0a0", cuda: "10.1", cudnn: "7.6", nccl: 2.16.5, source: *gpu}
  - {package: mindspore, versions: ">=2.1,<2.3.0a0", cuda: "11.1", cudnn: "8.0", nccl: 2.16.5, source: *gpu}
  - {package: mindspore, versions: ">=2.1,<2.3.0a0", cuda: "11.6", cudnn: "8.5", nccl: 2.16.5, source: *gpu}
  - {package: mindspore, versions: ">=2.7,<=2.10.0", cuda: "11.1", cudnn: "8.0", source: &plugins the wheels' plugins}
  - {package: mindspore, versions: ">=2.7,<=2.10.0", cuda: "11.6", default_on: [amd64], cudnn: "8.5", source: *plugins}

chip_limits:
  - package: mindspore
    versions: "<2.1"
    chips: [910b, A3, "950"]
    why: it is for the first-generation 910 only
    instead: MindSpore 2.2.1 with CANN 7.0.RC1.3 or a later pair, as in mindspore-2.7-ascend
    source: mindformers r0.6 to r0.8; ascend-deployer has no such kernels for its CANN
  - package: mindspore
    versions: ">=2.1,<2.2.1"
    chips: [910b]
    why: the first release that is known to train on it is 2.2.1
    instead: MindSpore 2.2.1 with CANN 7.0.RC1.3, or a later pair
    source: mindformers r0.8
    confirmed: false
  - package: mindspore
    versions: ">=2.1,<2.4"
    chips: [A3]
    why: it is older than the first CANN that has kernels for that chip
    instead: MindSpore 2.4.0 with CANN 8.0.RC3, or a later pair
    source: the release list of mindspore-ai/docs
    confirmed: false
  - package: mindspore
    versions: ">=2.1,<2.9"
    chips: ["950"]
    why: its table of chips lacks that one
    instead: MindSpore 2.9.0 with CANN 9.0.0, or a later pair
    source: libmindspore_ascend.so.2 of 2.8.0 and 2.9.0
  - package: mindspore
    versions: "<2.3.0a0"
    chips: [310p]
    why: its operator tables lack that chip, although run_check() passes
    instead: MindSpore 2.3.0 with CANN 8.0.RC2, or a later pair
    source: op_info_utils.cc of 2.0 to 2.2; mindspore-ai/mindspore issue 246
  - package: mindspore
    versions: "<2.2"
    chips: [310b]
    why: its operator tables lack that chip
    instead: MindSpore 2.2.0 with CANN 7.0.RC1, or a later pair
    source: op_info_utils.cc of 2.0 to 2.2

imports:
  - module: mindspore
    distributions: [mindspore, mindspore-gpu, mindspore-ascend]
    steps:
      - {paths: [mindspore/_c_expression*.so]}
      - {paths: [mindspore/lib/plugin/libmindspore_gpu.so*], device: cuda}
      - {paths: [mindspore/lib/plugin/gpu*/libnvidia_collective.so], device: cuda}
      - {paths: [mindspore/lib/plugin/libmindspore_ascend.so*], device: ascend}
    kernels: [mindspore/lib/*libcuda_ops.so*]
    source: the wheels of 1.8.1 to 2.10.0
