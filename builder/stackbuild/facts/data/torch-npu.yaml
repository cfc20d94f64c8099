releases:
  # The rows for torch-npu are keyed by the version of torch that it supports.
  - {package: torch-npu, versions: "==1.11.*", python: ">=3.7,<3.11", source: &npu "Ascend/pytorch, COMPATIBILITY.en.md"}
  - {package: torch-npu, versions: "==2.0.*", python: ">=3.8,<3.11", source: *npu}
  - {package: torch-npu, versions: "==2.2.*", python: ">=3.8,<3.11", source: *npu}
  - {package: torch-npu, versions: ">=2.1,<2.5", python: ">=3.8,<3.12", source: *npu}
  - {package: torch-npu, versions: ">=2.5,<2.7", python: ">=3.9,<3.12", source: *npu}
  - {package: torch-npu, versions: ">=2.7,<2.9", python: ">=3.9,<3.14", source: *npu}
  - {package: torch-npu, versions: ">=2.9,<2.11", python: ">=3.10,<3.14", source: *npu}
  - {package: torch-npu, versions: ">=2.11,<2.15", python: ">=3.10,<3.15", source: *npu}

# Whether the other versions support a chip depends on the build of torch_npu, and so on the CANN.
chip_limits:
  - package: torch
    versions: "<2.3,!=2.1.*"
    chips: [A3]
    why: no torch_npu for it knows that chip
    instead: PyTorch 2.3.1 with CANN 8.0.RC3, or a later pair
    source: &socs NpuVariables.h in the wheels of torch_npu 2.1.0 to 2.14.0
  - package: torch
    versions: "<2.7"
    chips: ["950"]
    why: no torch_npu for it on the index knows that chip
    instead: PyTorch 2.7.1 with CANN 9.0.0, or a later pair
    source: *socs
    confirmed: false

needs:
  - package: torch
    device: ascend
    constrain: protobuf<3.21
    why: Huawei's CANN images pin protobuf 3.20
    source: Ascend/cann-container-image
    confirmed: false
  - package: torch-npu
    versions: ">=2.1.0.post3,<=2.7.1.post2"
    constrain: &setuptools setuptools<81
    why: &torchair its torchair package imports pkg_resources, which later releases of setuptools drop
    source: &init torch_npu/dynamo/torchair/__init__.py in the wheels of 2.1.0 to 2.14.0
  - {package: torch-npu, versions: ">=2.8.0,<=2.8.0.post2", constrain: *setuptools, why: *torchair, source: *init}
  - {package: torch-npu, versions: "==2.9.0", constrain: *setuptools, why: *torchair, source: *init}
