# Data for the audit. If several rows match, the first is used.
libraries:
  - kind: nvidia-driver
    names: [libcuda.so*, libcudadebugger.so*, libnvidia-*.so*, libnvcuvid.so*, libnvoptix.so*, lib*_nvidia.so*]
    source: NVIDIA/libnvidia-container, src/nvc_info.c
  - kind: ascend-driver
    names: [libascend_hal.so*, libdcmi.so*, libdrvdsmi*.so*]
    source: Ascend/cann-container-image; vllm-project/vllm-ascend
  - kind: cann
    names: [libacl*.so, libaicpu_*.so, libascend*.so, libcann_kb.so, libcompress.so, libdatatransfer.so,
            liberror_manager.so, libge_*.so, libgraph*.so, libhccl*.so, libhost_cpu_engine.so, libmsprofiler.so,
            libopskernel.so, libopt_feature.so, liboptiling.so, libplatform.so, libruntime.so, libtsdclient.so,
            libregister.so, libc_sec.so]
    fix: install CANN, and put its lib64 on LD_LIBRARY_PATH
    source: readelf on the Ascend plugins of MindSpore 2.0.0
  - {kind: optional, names: [libnvinfer*, libnvonnxparser*, libnvparsers*], fix: install TensorRT, source: &read readelf on the wheels}
  - {kind: optional, names: [libcutensor*, libcudss*, libnccl_ep*], fix: install it from NVIDIA, source: *read}
  - {kind: optional, names: [libmpi*, libopen-pal*, libopen-rte*, libpmix*], apt: openmpi-bin, source: &debian Debian 12's packages}
  - {kind: optional, names: [libibverbs*, libmlx5*, librdmacm*, libefa*], apt: ibverbs-providers, source: *debian}
  - {kind: optional, names: ["libuc[mpst].so*", libfabric*, libgdrapi*], fix: install the libraries of your network hardware, source: *read}
  - {kind: optional, names: [libavcodec.so*, libavdevice.so*, libavfilter.so*, libavformat.so*, libavutil.so*], apt: ffmpeg, source: *debian}
  - {kind: optional, names: [libsox.so*], apt: libsox-dev, source: *debian}
  - {kind: optional, names: [libtbb.so*], apt: libtbb12, source: *debian}
  - {names: [libGL.so.1], apt: libgl1, source: *debian}
  - {names: [libEGL.so.1], apt: libegl1, source: *debian}
  - {names: [libGLU.so.1], apt: libglu1-mesa, source: *debian}
  - {names: [libglib-2.0.so.0, libgthread-2.0.so.0, libgobject-2.0.so.0], apt: libglib2.0-0, source: *debian}
  - {names: [libX11.so.6], apt: libx11-6, source: *debian}
  - {names: [libXext.so.6], apt: libxext6, source: *debian}
  - {names: [libXrender.so.1], apt: libxrender1, source: *debian}
  - {names: [libxcb.so.1], apt: libxcb1, source: *debian}
  - {names: [libSM.so.6, libICE.so.6], apt: libsm6, source: *debian}
  - {names: [libgomp.so.1], apt: libgomp1, source: *debian}
  - {names: [libgfortran.so.5], apt: libgfortran5, source: *debian}
  - {names: [libpulse.so.0], apt: libpulse0, source: *debian}
  - {names: [libnuma.so.1], apt: libnuma1, source: *debian}
  - {names: [libaio.so.1], fix: "add libaio1 to packages.apt, with base debian:12 or debian:11; Debian 13 has only the renamed libaio1t64", source: *debian}
  - {names: [libsndfile.so.1], apt: libsndfile1, source: *debian}
  - {names: [libexpat.so.1], apt: libexpat1, source: *debian}
  - {names: [libz.so.1], apt: zlib1g, source: *debian}
  - {names: [libssl.so.1.1, libcrypto.so.1.1], fix: "use a later build, or base debian:11 with libssl1.1", source: *debian}
  - {names: [libc.so.6, libm.so.6], mismatch: "use a newer base, or a build for an older glibc", source: *read}
  - names: [libstdc++.so.6]
    apt: libstdc++6
    mismatch: use a newer base, or conda-forge's libstdcxx (packages.conda)
    source: *read
  - names: [libcublasLt.so*]
    kind: cuda
    symbols: [cublasLt]
    fix: &cuda install the CUDA that the framework was built for; in a stack, set `cuda`
    mismatch: use cuBLAS and cuBLASLt from the same CUDA release
    source: &nvidia NVIDIA's libraries
  - {names: [libnvJitLink.so*], kind: cuda, symbols: [nvJitLink, __nvJitLink], fix: *cuda,
     mismatch: use an nvJitLink that is at least as new as the other CUDA libraries, source: *nvidia}
  - {names: [libnccl.so*], kind: cuda, symbols: [nccl, pnccl], fix: *cuda,
     mismatch: use an NCCL that is at least as new as the framework's own, source: *nvidia}
  - {names: [libcudnn*.so*], kind: cuda, symbols: [cudnn], fix: install the cuDNN that the framework was built for, source: *nvidia}
  - {names: [libcudart.so*, libcublas.so*, libcufft.so*, libcurand.so*, libcusolver.so*, libcusparse*.so*, libcupti.so*,
             libnvrtc*.so*, libnvjpeg.so*, libnvToolsExt.so*], kind: cuda, fix: *cuda, source: *nvidia}

modules:
  - role: essential
    paths: [_ssl.*, _ctypes.*, _hashlib.*, zlib.*, numpy/*/_multiarray_umath.*, numpy/linalg/*, scipy/linalg/*, cv2/*,
            PIL/_imaging.*, torch/_C.*, paddle/*/libpaddle.so, mindspore/_c_*]
    source: &imported what importing each package loads
  - role: optional
    paths: [_tkinter.*, _dbm.*, _gdbm.*, nis.*, _test*, _xx*, xx*, "*/tests/*", debugpy/*, numba/np/ufunc/*pool.*]
    source: *imported
  # These load on demand: after torch, for one version of torch, and for one image format.
  - role: optional
    paths: [cuda/core/*_tensor_bridge.*, torch_c_dlpack_ext/*, torchcodec/libtorchcodec_heic.so]
    source: the wheels of cuda-core, torch-c-dlpack-ext and torchcodec that vllm 0.34.0 requires
  - role: cann
    paths: [torch_npu/*, mindspore/lib/plugin/*ascend*, te/*, tbe/*, topi/*, hccl/*]
    source: the wheels of torch_npu and MindSpore, and those in CANN's toolkit

openings:
  - by: [libcudnn.so.9]
    names: [libcudnn_graph.so.9, libcudnn_ops.so.9, libcudnn_cnn.so.9, libcudnn_adv.so.9]
    are_its_parts: true
    source: &strings the strings in cuDNN's libraries
  - by: [libcudnn_graph.so.9]
    names: [libcudnn_heuristic.so.9, libcudnn_engines_precompiled.so.9, libcudnn_engines_runtime_compiled.so.9]
    are_its_parts: true
    source: *strings
  - by: [libcudnn.so.8]
    names: [libcudnn_ops_infer.so.8, libcudnn_ops_train.so.8, libcudnn_cnn_infer.so.8, libcudnn_cnn_train.so.8,
            libcudnn_adv_infer.so.8, libcudnn_adv_train.so.8]
    are_its_parts: true
    source: *strings
  - {by: [onnxruntime_pybind11_state*.so], package: onnxruntime-gpu, device: cuda,
     names: [$ORIGIN/libonnxruntime_providers_cuda.so], source: the wheels of 1.17.1 to 1.32.0}
  - {by: &ctranslate2 [libctranslate2*.so*], package: ctranslate2, versions: ">=4,<5", device: cuda, machines: [x86_64],
     names: [libcublas.so.12], source: the strings in the wheel of 4.9.4}
  - {by: *ctranslate2, package: ctranslate2, versions: ">=3,<4", device: cuda, machines: [x86_64],
     names: [libcublas.so.11], source: the strings in the wheel of 3.24.0}
