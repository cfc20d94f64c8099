frameworks:
  - name: mindspore
    title: MindSpore
    distribution: mindspore
    any_wheel_is_for: linux/arm64
    source: the wheels of 2.0.0, 2.7.0, 2.7.1 and 2.10.0

releases:
  - {package: mindspore, versions: ">=1.8.1,<2.3.0rc0", python: ">=3.7,<3.10", source: &list "mindspore-ai/docs, resource/release/release_list_en.md"}
  - {package: mindspore, versions: ">=2.3.0,<2.4", python: ">=3.8,<3.11", source: *list}
  - {package: mindspore, versions: ">=2.4.0,<=2.6.0", python: ">=3.9,<3.12", source: *list}
  - {package: mindspore, versions: ">=2.7.0,<2.7.2", python: ">=3.9,<3.12", source: &wheels the published wheels}
  - {package: mindspore, versions: ">=2.7.2,<=2.10.0", python: ">=3.9,<3.13", source: *wheels}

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
    versions: ">2.0.0,<2.3"
    constrain: numpy<2
    why: it predates numpy 2, and later releases declare this bound
    source: setup.py of MindSpore 2.3.0
    confirmed: false
  - package: mindspore
    versions: "<2.1"
    constrain: protobuf<3.21
    why: its generated protobuf modules are in the style that protobuf 4 refuses
    source: the _pb2.py files of the 1.8.1 and 2.0.0 wheels
    confirmed: false
