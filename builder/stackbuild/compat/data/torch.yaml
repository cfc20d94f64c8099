frameworks:
  - name: torch
    title: PyTorch
    distribution: torch
    aliases: [pytorch]
    devices: [cpu, ascend]
    source: the published wheels

releases:
  - {package: torch, versions: "==1.13.*", python: ">=3.7,<3.11", confirmed: false, source: &release "pytorch/pytorch, RELEASE.md"}
  - {package: torch, versions: ">=2.0,<2.2", python: ">=3.8,<3.12", source: *release}
  - {package: torch, versions: ">=2.2,<2.5", python: ">=3.8,<3.13", source: *release}
  - {package: torch, versions: ">=2.5,<2.9", python: ">=3.9,<3.14", source: *release}
  - {package: torch, versions: ">=2.9,<2.13", python: ">=3.10,<3.15", source: *release}
  - {package: torch, versions: ">=2.13,<2.15", python: ">=3.10,<3.16", source: *release}
  # By the version of torch that it is for.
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
  - package: torch
    pip: [numpy]
    why: without it torch warns at import, and Tensor.numpy() fails
    source: the metadata of the 2.7.1 wheel
