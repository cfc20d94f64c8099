releases:
  # The rows for torch-npu are keyed by the version of torch that it supports.
  - {package: torch-npu, versions: "==1.11.*", python: ">=3.7,<3.11", source: &npu "Ascend/pytorch, COMPATIBILITY.en.md"}
  - {package: torch-npu, versions: "==2.0.*", python: ">=3.8,<3.11", source: *npu}
  - {package: torch-npu, versions: "==2.2.*", python: ">=3.8,<3.11", source: *npu}
  - {package: torch-npu, versions: ">=2.1,<2.5", python: ">=3.8,<3.12", source: *npu}
  - {package: torch-npu, versions: ">=2.5,<2.7", python: ">=3.9,<3.12", source: *npu}
  - {package: torch-npu, versions: ">=2.7,<2.9", python: ">=3.9,<3.14", source: *npu}
  - {package: torch-npu, versions: ">=2.9,<2.11", python: ">=3.10,<3.14", source: *npu}
  - {package: torch-npu, versions: ">=2.11,<2.14", python: ">=3.10,<3.15", source: *npu}

needs:
  - package: torch
    device: ascend
    constrain: protobuf<3.21
    why: Huawei's CANN images pin protobuf 3.20
    source: Ascend/cann-container-image
    confirmed: false
