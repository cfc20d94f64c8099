# Oldest first. `confirmed: false` marks an internal version that was not seen in an installation,
# but deduced from the MindSpore release that was made for that CANN.
cann:
  - {name: 5.1.RC2, community: [5.1.RC2.alpha008], internal: "1.82", confirmed: false, public: false,
     torch_npu: [1.5.0.post6, 1.8.1rc2],
     source: &tables "mindspore-ai/docs release list; ascend-deployer; mindformers; Ascend/pytorch COMPATIBILITY.en.md"}
  - {name: 6.0.RC1, community: [6.0.RC1.alpha005], internal: "1.83", confirmed: false, driver: 6.0.rc1,
     torch_npu: [1.5.0.post7, 1.8.1rc3, 1.11.0rc1], source: *tables}
  - {name: 6.0.1, community: [6.0.1.alpha001], internal: "1.84", driver: 6.0.0,
     torch_npu: [1.5.0.post8, 1.8.1, 1.11.0rc2], source: *tables}
  - {name: 6.3.RC1, community: [6.3.RC1.alpha003], internal: "6.3", driver: 23.0.rc1,
     torch_npu: [1.8.1.post1, 1.11.0], source: *tables}
  - {name: 6.3.RC2, community: [6.3.RC2.alpha005], internal: "6.4", confirmed: false, driver: 23.0.rc2,
     torch_npu: [1.8.1.post2, 1.11.0.post1, 2.0.1rc1], source: *tables}
  - {name: 6.3.RC3, torch_npu: [1.11.0.post2], source: *tables}
  - {name: 6.3.RC3.1, torch_npu: [1.11.0.post3], source: *tables}
  - {name: 7.0.RC1, community: [7.0.RC1.beta1], internal: "7.0", confirmed: false, driver: 23.0.rc3,
     torch_npu: [1.11.0.post4, 2.0.1, 2.1.0rc1], source: *tables}
  - {name: 7.0.RC1.3, community: [7.0.RC1.3.beta1], internal: "7.0", confirmed: false, source: *tables}
  - {name: 7.0.0, community: [7.0.0.beta1], internal: "7.1", confirmed: false, driver: 23.0.0,
     drivers: "==23.0", lists_all_drivers: false, python: &py310 ">=3.7,<3.11",
     torch_npu: [1.11.0.post8, 2.0.1.post1, 2.1.0],
     source: &cloud "as above; ModelArts' version mappings and images; CANN's installation guides"}
  - {name: 8.0.RC1, community: [8.0.RC1.beta1], internal: "7.2", confirmed: false, driver: 24.1.rc1,
     drivers: ">=23.0,<=24.1", lists_all_drivers: false, python: *py310,
     torch_npu: [1.11.0.post11, 2.1.0.post3, 2.1.0.post4, 2.2.0], source: *cloud}
  - {name: 8.0.RC2, community: [8.0.RC2.beta1], internal: "7.3", confirmed: false, driver: 24.1.rc2,
     drivers: ">=23.0,<=24.1", lists_all_drivers: false, python: *py310,
     torch_npu: [1.11.0.post14, 2.1.0.post6, 2.2.0.post2, 2.3.1], source: *cloud}
  - {name: 8.0.RC3, community: [8.0.RC3.beta1], internal: "7.5", driver: 24.1.rc3,
     torch_npu: [2.1.0.post8, 2.3.1.post2, 2.4.0], source: *tables}
  - {name: 8.0.0, community: [8.0.0.beta1], internal: "7.6", driver: 24.1.0,
     drivers: "==24.1", lists_all_drivers: false,
     torch_npu: [2.1.0.post10, 2.3.1.post4, 2.4.0.post2], source: "as above; the version table of Ascend's torchvision adapter"}
  - {name: 8.1.RC1, community: [8.1.RC1.beta1], internal: "7.7", driver: 25.0.rc1.1,
     drivers: ">=24.1,<=25.0", lists_all_drivers: false,
     torch_npu: [2.1.0.post12, 2.3.1.post6, 2.4.0.post4, 2.5.1], source: *cloud}
  - {name: 8.2.RC1, internal: "8.2", confirmed: false, driver: 25.2.0,
     drivers: ">=24.1,<=25.2", lists_all_drivers: false, python: &py311 ">=3.7,<3.12",
     torch_npu: &npu71 [2.1.0.post13, 2.5.1.post1, 2.6.0], source: *cloud}
  - {name: 8.2.RC2, internal: "8.2", confirmed: false, python: *py311, torch_npu: *npu71,
     lists_all_torch_npu: false, source: &patches "Ascend/cann-container-image; the release notes of MindIE 3.0.0"}
  - {name: 8.3.RC1, internal: "8.3", confirmed: false, driver: 25.3.rc1, python: *py311,
     torch_npu: &npu72 [2.1.0.post17, 2.6.0.post3, 2.7.1, 2.8.0],
     source: "as above; the installation guides of 8.2.RC1 and 8.5.0.alpha001"}
  - {name: 8.3.RC2, internal: "8.3", confirmed: false, python: *py311, torch_npu: *npu72,
     lists_all_torch_npu: false, source: *patches}
  - {name: 8.5.0, internal: "8.5", confirmed: false, driver: 25.5.0, drivers: ">=25.0,<=25.5", python: &py313 ">=3.7,<3.14",
     torch_npu: &npu73 [2.6.0.post5, 2.7.1.post2, 2.8.0.post2, 2.9.0],
     source: &notes "as above; the release notes of CANN 8.5.0, 9.1.0, 9.2.1 and 9.2.2, and of torch_npu 26.1.0"}
  - {name: 8.5.1, internal: "8.5", confirmed: false, driver: 25.5.0, drivers: ">=25.0,<=25.5", python: *py313,
     torch_npu: *npu73,
     lists_all_torch_npu: false, source: *patches}
  - {name: 8.5.2, internal: "8.5", confirmed: false, drivers: ">=25.0,<=26.2", python: *py313,
     torch_npu: *npu73,
     lists_all_torch_npu: false, source: *notes}
  - {name: 9.0.0, internal: "9.0", driver: 26.0.rc1, drivers: ">=25.0,<=26.2", python: *py313,
     torch_npu: [2.6.0.post6, 2.7.1.post4, 2.8.0.post4, 2.9.0.post2, 2.10.0], source: *notes}
  - {name: 9.0.1, internal: "9.0", confirmed: false, drivers: ">=25.0,<=26.2", python: *py313,
     torch_npu: [2.7.1.post4, 2.8.0.post4, 2.9.0.post2, 2.10.0],
     lists_all_torch_npu: false, source: *notes}
  - {name: 9.1.0, internal: "9.1", confirmed: false, driver: 26.0.rc1, drivers: ">=25.2,<=26.2", python: &py314 ">=3.7,<3.15",
     torch_npu: [2.7.1.post10, 2.9.0.post8, 2.10.0.post6, 2.11.0.post2, 2.12.0.post2,
                 2.7.1.post8, 2.9.0.post6, 2.10.0.post4, 2.11.0, 2.12.0], source: *notes}
  - {name: 9.1.1, internal: "9.1", confirmed: false, drivers: ">=25.2,<=26.2", python: *py314,
     torch_npu: [2.7.1.post8, 2.9.0.post6, 2.10.0.post4, 2.11.0, 2.12.0,
                 2.7.1.post10, 2.9.0.post8, 2.10.0.post6, 2.11.0.post2, 2.12.0.post2],
     lists_all_torch_npu: false, source: *notes}
  - {name: 9.2.0, drivers: ">=25.3,<=26.2",
     torch_npu: &npu262 [2.7.1.post11, 2.9.0.post9, 2.10.0.post7, 2.11.0.post3, 2.12.0.post3, 2.13.0, 2.14.0],
     lists_all_torch_npu: false, source: *notes}
  - {name: 9.2.1, driver: 26.2.rc1, drivers: ">=25.3,<=26.2", torch_npu: *npu262,
     lists_all_torch_npu: false, source: *notes}
  - {name: 9.2.2, driver: 26.2.rc1, drivers: ">=25.3,<=26.2", torch_npu: *npu262,
     lists_all_torch_npu: false, source: *notes}

# Names are compared in lower case, without spaces, hyphens, "Ascend" and "Atlas". Snt9, Snt9B and
# Snt9B23 are ModelArts' flavours. 910C and A5 are common names that do not appear in the sources.
chips:
  - {name: "910", title: the first-generation 910, aliases: [910a, 910proa, 910prob, 910premiuma, snt9],
     source: &soc "MindSpore 2.2.14's SoC tables; ascend-deployer"}
  - {name: 910b, title: "910B1 to 910B4 (Atlas A2)", aliases: ["910b[1-4]*", a2, snt9b],
     cann: ">=6.3rc2", source: *soc}
  - {name: 310p, title: the 310P, aliases: ["310p[1-9]"], cann: ">=6.0.1", confirmed: false, source: *soc}
  - {name: 310b, title: the 310B, aliases: [310b1, 310b4], source: *soc}
  - {name: A3, title: Atlas A3, aliases: ["910_93*", 910c, snt9b23], cann: ">=8.0rc3", confirmed: false,
     source: &images Ascend/cann-container-image}
  - {name: "950", title: the 950, aliases: ["950dt*", "950pr*", a5], cann: ">=9.0",
     source: "Ascend/cann-container-image; the SoC names in MindSpore 2.10.0"}

needs:
  - package: cann
    pip: [absl-py, attrs, cffi, cython, decorator, numpy, pathlib2, protobuf, psutil, pyyaml,
          requests, scipy, setuptools, sympy]
    apt: [cmake, g++, gcc, libblas3, libgomp1, libnuma1, libsqlite3-0, libxml2, make, net-tools,
          openssl, patchelf, pciutils, procps, unzip, zlib1g]
    why: its installer and its operator compiler use them
    source: Ascend/cann-container-image; Ascend/ascend-docker-image
  - package: cann
    versions: ">=8.1rc1"
    pip: [cloudpickle, ml-dtypes, tornado]
    why: its te wheel requires them, and is installed without an index
    source: the metadata of te 0.4.0 in an installed CANN 8.1.RC1
  - package: cann
    versions: "<8.5"
    constrain: numpy<2
    why: its Python code is older than numpy 2, and 8.2.RC1 documents numpy up to 1.24
    source: the installation guide of CANN 8.2.RC1
    confirmed: false
