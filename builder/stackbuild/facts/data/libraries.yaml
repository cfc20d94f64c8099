pairings:
  - {package: mindyolo, versions: "==0.1.*", framework: mindspore, needs: "==1.8.*", source: &yolo "mindspore-lab/mindyolo, README.md"}
  - {package: mindyolo, versions: "==0.2.*", framework: mindspore, needs: "==2.0.*", source: *yolo}
  - {package: mindyolo, versions: "==0.3.*", framework: mindspore, needs: ">=2.2.10,<2.3", source: *yolo}
  - {package: mindyolo, versions: "==0.4.*", framework: mindspore, needs: "==2.3.*", source: *yolo}
  - {package: mindyolo, versions: "==0.5.*", framework: mindspore, needs: "==2.5.*", source: *yolo}
  - {package: mindaudio, versions: "==0.1.2", framework: mindspore, needs: "==2.0.*", source: "mindspore-lab/mindaudio, requirements.txt of v0.1.2"}
  - {package: mindaudio, versions: "==0.3.*", framework: mindspore, needs: ">=2.2.10,<2.3", source: &audio "mindspore-lab/mindaudio, README.md"}
  - {package: mindaudio, versions: "==0.4.*", framework: mindspore, needs: "==2.3.*", source: *audio}

needs:
  - package: vllm
    device: cuda
    apt: [g++]
    why: it runs torch.compile and Triton by default, and they call a compiler
    source: "triton/runtime/build.py of 3.8.0"
  - package: mindyolo
    pip: [setuptools]
    constrain: setuptools<81
    why: it imports pkg_resources, which later releases of setuptools drop
    source: importing 0.2.0 without setuptools
    confirmed: false
  - package: opencv-python
    unless: opencv-python-headless
    apt: [libgl1, libglib2.0-0]
    why: cv2 links libGL.so.1 and libglib-2.0.so.0
    source: readelf on the wheel
  - package: opencv-contrib-python
    unless: opencv-contrib-python-headless
    apt: [libgl1, libglib2.0-0]
    why: cv2 links libGL.so.1 and libglib-2.0.so.0
    source: readelf on the wheel

# The index's builds for CUDA. The bounds between Python packages are in bounds.yaml.
bounds:
  - {package: onnxruntime-gpu, versions: ">=1.27", needs: cuda>=13, why: its CUDA provider links libcublas.so.13,
     source: the metadata of 1.27.0; the binaries of 1.32.0}
  - {package: onnxruntime-gpu, versions: ">=1.19,<1.27", needs: cuda==12.*, why: its CUDA provider links libcublas.so.12,
     source: the binaries of 1.19.2; the metadata of 1.21.0 to 1.26.0}
  - {package: onnxruntime-gpu, versions: "<1.19", needs: cuda<12, why: the index has its build for CUDA 11 or earlier,
     source: "onnxruntime.ai, CUDA Execution Provider; the binaries of 1.18.1"}
  - {package: ctranslate2, versions: ">=4,<5", needs: cuda==12.*, platforms: [amd64], why: it opens libcublas.so.12 on a GPU,
     source: the binaries of 4.9.4; SYSTRAN/faster-whisper issue 1431}
  - {package: ctranslate2, versions: "<4", needs: cuda<12, platforms: [amd64], why: it opens the cuBLAS of CUDA 11 or earlier on a GPU,
     source: the binaries of 3.24.0; OpenNMT/CTranslate2 issue 1315}

# All four OpenCV wheels install cv2. Prefer the one with the most modules, then a headless one.
omissions:
  - {package: opencv-python, beside: opencv-python-headless, paths: &plain [cv2/*, opencv_python.libs/*],
     optional: false, why: &headless only the headless wheel loads without GUI libraries,
     source: &record the RECORD of both wheels}
  - {package: opencv-python, beside: opencv-contrib-python, paths: *plain, optional: false,
     why: &contrib the contrib wheel has the same modules and more, source: *record}
  - {package: opencv-python, beside: opencv-contrib-python-headless, paths: *plain, optional: false,
     why: *contrib, source: *record}
  - {package: opencv-python-headless, beside: opencv-contrib-python, optional: false,
     paths: &slim [cv2/*, opencv_python_headless.libs/*], why: *contrib, source: *record}
  - {package: opencv-python-headless, beside: opencv-contrib-python-headless, paths: *slim, optional: false,
     why: *contrib, source: *record}
  - {package: opencv-contrib-python, beside: opencv-contrib-python-headless, optional: false,
     paths: [cv2/*, opencv_contrib_python.libs/*], why: *headless, source: *record}

# A stack without a framework gets this cuDNN, or the nearest later one of its major version.
cudnn_users:
  - {package: ctranslate2, versions: ">=4.5", cudnn: "9.1", source: &changes "OpenNMT/CTranslate2, CHANGELOG.md of 4.5.0"}
  - {package: ctranslate2, versions: "<4.5", cudnn: "8.9", source: *changes}
  - {package: onnxruntime-gpu, versions: ">=1.19", cudnn: "9.10", source: &provider "the documentation of its CUDA provider, which asks for 9.x from 1.19 on"}
  - {package: onnxruntime-gpu, versions: "<1.19", cudnn: "8.9", source: *provider}

build_needs:
  - package: flash-attn
    # Without these, it tries to download a wheel, and compiles for four GPU generations.
    env: {FLASH_ATTENTION_FORCE_BUILD: "TRUE", FLASH_ATTN_CUDA_ARCHS: "{families}"}
    source: setup.py of 2.8.3
  # These backends request their tools only at build time, not in their metadata.
  - {package: scikit-build-core, pip: [cmake, ninja], source: its get_requires_for_build_wheel}
  - {package: meson-python, pip: [ninja, patchelf], source: its get_requires_for_build_wheel}
