description: MindSpore 2.0.0 on CUDA 11.6, with Open MPI
platforms: [linux/amd64]
security_updates: false  # use only Debian's frozen release suite, so the lock stays valid
python: "3.9"
framework: {name: mindspore, version: 2.0.0}
cuda: {version: "11.6", gpus: [V100, A100], mpi: true}
