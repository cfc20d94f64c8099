# For the `imports` check. These packages load their parts lazily, so importing them proves little.
import_probes:
  - package: transformers
    beside: torch
    # Without a torch that it supports, its models are placeholders that raise when they are used.
    statements:
      - from transformers import AutoTokenizer, AutoModel, BertModel; BertModel.from_pretrained
    source: _LazyModule and DummyObject in transformers/utils/import_utils.py
  - package: transformers
    unless: torch
    statements: [from transformers import AutoConfig; from transformers import AutoTokenizer]
    source: _LazyModule in transformers/utils/import_utils.py
  - package: diffusers
    beside: torch
    statements:
      - from diffusers import DDPMScheduler, DiffusionPipeline, UNet2DModel; UNet2DModel.from_config
    source: _LazyModule and DummyObject in diffusers/utils/import_utils.py
  - package: matplotlib
    statements: [import matplotlib.figure]
    source: matplotlib/__init__.py, which loads neither the figures nor their extension modules
  - package: scipy
    statements: [import scipy.linalg; import scipy.sparse]
    source: __getattr__ in scipy/__init__.py

# For `repair`: the package that provides a module, where the two have different names.
providers:
  - {modules: [pkg_resources, distutils], package: setuptools, source: &record the RECORD of the wheel}
  - {modules: [cv2], package: opencv-python-headless, source: *record}
  - {modules: [PIL], package: pillow, source: *record}
  - {modules: [yaml], package: pyyaml, source: *record}
  - {modules: [sklearn], package: scikit-learn, source: *record}
  - {modules: [skimage], package: scikit-image, source: *record}
  - {modules: [bs4], package: beautifulsoup4, source: *record}
  - {modules: [dateutil], package: python-dateutil, source: *record}
  - {modules: [dotenv], package: python-dotenv, source: *record}
  - {modules: [attr], package: attrs, source: *record}
  - {modules: [git], package: gitpython, source: *record}
  - {modules: [hydra], package: hydra-core, source: *record}
  - {modules: [absl], package: absl-py, source: *record}
  - {modules: [google, google.protobuf], package: protobuf, source: *record}
