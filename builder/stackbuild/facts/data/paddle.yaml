frameworks:
  - name: paddle
    title: Paddle
    distribution: paddlepaddle
    aliases: [paddlepaddle]
    dependencies: [anyio, astor, decorator, h11, httpcore, httpx, numpy, opt-einsum, pillow, protobuf]
    devices: [cpu, cuda]
    x86_flags: [avx]
    source: the published wheels

releases:
  - {package: paddle, versions: ">=2.3.0,<=2.4.2", python: ">=3.7,<3.11", source: the published wheels}
  - {package: paddle, versions: "==2.5.0", python: ">=3.7,<3.11", source: the published wheels}
  - {package: paddle, versions: ">=2.5.1,<=2.5.2", python: ">=3.7,<3.12", source: the published wheels}
  - {package: paddle, versions: ">=2.6.0,<=2.6.2", python: ">=3.8,<3.13", source: the published wheels}
  - {package: paddle, versions: "==3.0.0", python: ">=3.8,<3.14", source: the published wheels}
  - {package: paddle, versions: ">=3.1.0,<=3.3.1", python: ">=3.9,<3.14", source: the published wheels}

supplies:
  - {package: paddle, device: cuda, distribution: paddlepaddle-gpu, source: the published wheels}

needs:
  - package: paddle
    pip: [setuptools]
    why: "`import paddle` imports setuptools"
    source: importing 2.6.2 without it
  - package: paddle
    apt: [libgomp1]
    why: its libraries link libgomp.so.1
    source: readelf on the wheels of 2.6.2 and 3.3.1
  - package: paddle
    imports_first: [zlib]
    why: libpaddle.so exports parts of its own zlib, which crash Python's if that is loaded later
    source: "a segmentation fault in inflateReset2, with 2.6.2 and zlib 1.3.2"

flaws:
  - package: paddle
    versions: ">=2.5.0,<=2.5.1"
    why: Paddle 2.5.0 and 2.5.1 link libssl.so.1.1, which Debian 12 lacks
    fix: use 2.5.2, or a Debian 11 image
    source: PaddlePaddle/Paddle issues 57472 and 57493

compilers:
  - {package: paddle, versions: "<3", tool: paddle.jit.to_static, source: running 2.6.2 in an image with no compiler}
  - {package: paddle, versions: ">=3,<4", device: cpu, tool: paddle.jit.to_static, source: running 3.3.1 with no compiler}

cuda_frameworks:
  - {name: paddle, vendor: paddle, index: "packages/stable/cu{tag}", oldest_nccl: "2.7", source: PaddlePaddle/docs}

cuda_builds:
  - {package: paddle, versions: ">=2.3.0,<=2.3.2", cuda: "10.1", cudnn: 7.6.5, index: &page whl/linux/mkl/avx/stable.html,
     source: &guide "PaddlePaddle/docs, docs/install/pip/linux-pip_en.md of each release"}
  - {package: paddle, versions: ">=2.3.0,<=2.4.1", cuda: "10.2", cudnn: 7.6.5, default_on: [amd64], source: *guide}
  - {package: paddle, versions: "==2.4.2", cuda: "10.2", cudnn: 7.6.5, default_on: [amd64],
     amd64: [3.5, 5.0, 5.2, 6.0, 6.1, 7.0, 7.5], source: the published wheels}
  - {package: paddle, versions: ">=2.3.0,<=2.3.2", cuda: "11.1", cudnn: 8.1.1, index: *page, source: *guide}
  - {package: paddle, versions: ">=2.3.0,<=2.3.2", cuda: "11.2", cudnn: 8.1.1, index: *page, source: *guide}
  - {package: paddle, versions: ">=2.4.0,<=2.4.2", cuda: "11.2", cudnn: 8.2.1, index: *page, source: *guide}
  - {package: paddle, versions: ">=2.3.0,<=2.5.2", cuda: "11.6", cudnn: 8.4.0, index: *page, source: *guide}
  - {package: paddle, versions: ">=2.4.0,<=2.5.2", cuda: "11.7", cudnn: 8.4.1, index: *page, source: *guide}
  - {package: paddle, versions: "==2.5.0", cuda: "11.2", cudnn: 8.2.1, default_on: [amd64], source: *guide}
  - {package: paddle, versions: ">=2.5.0,<=2.5.2", cuda: "10.2", cudnn: 7.6.5, index: *page, source: *guide}
  - {package: paddle, versions: ">=2.5.1,<=2.6.1", cuda: "11.2", cudnn: 8.2.1, index: *page, source: *guide}
  - {package: paddle, versions: ">=2.5.0,<=2.6.1", cuda: "12.0", cudnn: 8.9.1, index: *page, source: *guide}
  - {package: paddle, versions: ">=2.6.0,<=2.6.1", cuda: "11.6", cudnn: 8.4.0, index: *page, source: *guide}
  - {package: paddle, versions: ">=2.6.0,<=2.6.1", cuda: "11.7", cudnn: 8.4.1, index: *page, source: *guide}
  - {package: paddle, versions: "==2.5.2", cuda: "11.8", cudnn: 8.6.0, default_on: [amd64],
     amd64: [7.0, 7.5, 8.0, 8.6], source: the published wheels}
  - {package: paddle, versions: ">=2.5.1,<=2.6.1,!=2.5.2", cuda: "11.8", cudnn: 8.6.0, default_on: [amd64],
     amd64: &code [6.1, 7.0, 7.5, 8.0, 8.6], is_code_confirmed: false, source: *guide}
  - {package: paddle, versions: "==2.6.2", cuda: "11.8", cudnn: 8.6.0, default_on: [amd64], amd64: *code, source: cuobjdump on the wheel}
  - {package: paddle, versions: "==2.6.2", cuda: "11.2", cudnn: 8.2.1, source: *guide}
  - {package: paddle, versions: "==2.6.2", cuda: "11.6", cudnn: 8.4.0, source: *guide}
  - {package: paddle, versions: "==2.6.2", cuda: "11.7", cudnn: 8.4.1, source: *guide}
  - {package: paddle, versions: "==2.6.2", cuda: "12.0", cudnn: 8.9.1, source: *guide}
  # Only Paddle's own index has these. They require NVIDIA's wheels, so their metadata decides in a lock.
  - {package: paddle, versions: ">=3.0.0,<=3.3.1", cuda: "11.8", cudnn: 8.9.6, confirmed: false,
     source: &three "Paddle's setup.py and conda channel; its issues 73687, 74250 and 78036; public projects that pin these files"}
  - {package: paddle, versions: ">=3.0.0,<=3.3.1", cuda: "12.6", cudnn: 9.5.1.17, nccl: 2.25.1, confirmed: false, source: *three}
  - {package: paddle, versions: ">=3.1.0,<=3.3.1", cuda: "12.9", confirmed: false, source: *three}
  - {package: paddle, versions: ">=3.2.1,<=3.3.1", cuda: "13.0", confirmed: false, source: *three}

imports:
  - module: paddle
    distributions: [paddlepaddle-gpu, paddlepaddle]
    steps:
      - {paths: [paddle/base/libpaddle.so, paddle/fluid/libpaddle.so, paddle/fluid/core_avx.so]}
    kernels: [paddle/*/libpaddle.so, paddle/*/core_avx.so, paddle/libs/libphi*.so]
    source: the wheels of 2.3.1 to 3.3.1

# These rows are for Paddle 2. Paddle 3 searches the directories of its nvidia-* wheels instead.
openings:
  - {by: &core [libphi.so, libpaddle.so, core_avx.so], package: paddlepaddle-gpu, versions: "<3",
     names: [libcublas.so, libcurand.so, libcusolver.so, libcusparse.so], variable: FLAGS_cuda_dir,
     cuda_version_in: paddle/version/__init__.py,
     source: &loader "PaddlePaddle/Paddle, phi/backends/dynload/dynamic_loader.cc"}
  - {by: *core, package: paddlepaddle-gpu, versions: "<3", names: [libcudnn.so], variable: FLAGS_cudnn_dir,
     last_resort: /usr/local/cuda/lib64, source: *loader}
  - {by: *core, package: paddlepaddle-gpu, versions: "<3", if_missing: warning,
     names: [libcublasLt.so, libcufft.so, libnvjpeg.so, libnvrtc.so], variable: FLAGS_cuda_dir, source: *loader}
  - {by: *core, package: paddlepaddle-gpu, versions: "<3", if_missing: warning, names: [libnccl.so],
     variable: FLAGS_nccl_dir, source: *loader}
