cuda_toolkits:
  - {version: "10.1", driver: "418.39", floor: "418.39",
     targets: &of_10_1 [3.0, 3.5, 3.7, 5.0, 5.2, 6.0, 6.1, 7.0, 7.5],
     source: &notes "NVIDIA's CUDA release notes and compatibility guide; JuliaGPU/CUDA.jl, compatibility.jl"}
  - {version: "10.2", driver: "440.33", floor: "440.33", targets: *of_10_1, source: *notes}
  - {version: "11.0", driver: "450.51.05", floor: "450.51.05",
     targets: &of_11_0 [3.5, 3.7, 5.0, 5.2, 6.0, 6.1, 7.0, 7.5, 8.0], source: *notes}
  - {version: "11.1", driver: "455.23", floor: "450.80.02",
     targets: &of_11_1 [3.5, 3.7, 5.0, 5.2, 6.0, 6.1, 7.0, 7.5, 8.0, 8.6], source: *notes}
  - {version: "11.2", driver: "460.27.03", floor: "450.80.02", targets: *of_11_1, source: *notes}
  - {version: "11.3", driver: "465.19.01", floor: "450.80.02", targets: *of_11_1, source: *notes}
  - {version: "11.4", driver: "470.42.01", floor: "450.80.02",
     targets: &of_11_4 [3.5, 3.7, 5.0, 5.2, 6.0, 6.1, 7.0, 7.5, 8.0, 8.6, 8.7], source: *notes}
  - {version: "11.5", driver: "495.29.05", floor: "450.80.02", targets: *of_11_4, source: *notes}
  - {version: "11.6", driver: "510.39.01", floor: "450.80.02", targets: *of_11_4, source: *notes}
  - {version: "11.7", driver: "515.43.04", floor: "450.80.02", targets: *of_11_4, source: *notes}
  - {version: "11.8", driver: "520.61.05", floor: "450.80.02",
     targets: &of_11_8 [3.5, 3.7, 5.0, 5.2, 6.0, 6.1, 7.0, 7.5, 8.0, 8.6, 8.7, 8.9, 9.0], source: *notes}
  - {version: "12.0", driver: "525.60.13", floor: "525.60.13",
     targets: &of_12_0 [5.0, 5.2, 6.0, 6.1, 7.0, 7.5, 8.0, 8.6, 8.7, 8.9, 9.0], source: *notes}
  - {version: "12.1", driver: "530.30.02", floor: "525.60.13", targets: *of_12_0, source: *notes}
  - {version: "12.2", driver: "535.54.03", floor: "525.60.13", targets: *of_12_0, source: *notes}
  - {version: "12.3", driver: "545.23.06", floor: "525.60.13", targets: *of_12_0, source: *notes}
  - {version: "12.4", driver: "550.54.14", floor: "525.60.13", targets: *of_12_0, source: *notes}
  - {version: "12.5", driver: "555.42.02", floor: "525.60.13", targets: *of_12_0, source: *notes}
  - {version: "12.6", driver: "560.28.03", floor: "525.60.13", targets: *of_12_0, source: *notes}
  - {version: "12.8", driver: "570.26", floor: "525.60.13",
     targets: &of_12_8 [5.0, 5.2, 6.0, 6.1, 7.0, 7.5, 8.0, 8.6, 8.7, 8.9, 9.0, 10.0, 10.1, 12.0], source: *notes}
  - {version: "12.9", driver: "575.51.03", floor: "525.60.13",
     targets: &of_12_9 [5.0, 5.2, 6.0, 6.1, 7.0, 7.5, 8.0, 8.6, 8.7, 8.9, 9.0, 10.0, 10.1, 10.3, 12.0, 12.1], source: *notes}
  - {version: "13.0", driver: "580.65.06", floor: "580",
     targets: &of_13_0 [7.5, 8.0, 8.6, 8.7, 8.8, 8.9, 9.0, 10.0, 10.3, 11.0, 12.0, 12.1], source: *notes}
  - {version: "13.1", driver: "590.44.01", floor: "580", targets: *of_13_0, source: *notes}
  - {version: "13.2", driver: "595.45.04", floor: "580", targets: *of_13_0, source: *notes, confirmed: false}
  - {version: "13.3", driver: "610.43.02", floor: "580", targets: *of_13_0, source: *notes, confirmed: false}
  # Only the branches of these two drivers are known.
  - {version: "13.4", driver: "615", floor: "580", confirmed: false,
     targets: &of_13_4 [7.5, 8.0, 8.6, 8.7, 8.8, 8.9, 9.0, 10.0, 10.3, 10.7, 11.0, 12.0, 12.1],
     source: &rubin "ptxas --help; the release notes of CUTLASS 4.8.0; public reports of nvidia-smi"}
  - {version: "13.5", driver: "620", floor: "580", targets: *of_13_4, source: *rubin, confirmed: false}

# A name is matched without its brand, memory size, form factor and case: "NVIDIA A100-SXM4-80GB" is A100.
cards:
  - {capability: 3.5, data_centre: [K20, K40], source: &nvidia "NVIDIA's lists of CUDA GPUs; ollama/ollama, docs/gpu.mdx"}
  - {capability: 3.7, data_centre: [K80], source: *nvidia}
  - {capability: 5.2, data_centre: [M40, M60], others: [GTX 980], source: *nvidia}
  - {capability: 6.0, data_centre: [P100], source: *nvidia}
  - {capability: 6.1, data_centre: [P4, P40], others: [GTX 1080, TITAN Xp], source: *nvidia}
  - {capability: 7.0, data_centre: [V100, V100S], others: [TITAN V], source: *nvidia}
  - {capability: 7.5, data_centre: [T4], source: *nvidia,
     others: [RTX 2060, RTX 2070, RTX 2080, TITAN RTX, Quadro RTX 6000, Quadro RTX 8000]}
  - {capability: 8.0, data_centre: [A100, A30], source: *nvidia}
  - {capability: 8.6, data_centre: [A2, A10, A16, A40], source: *nvidia,
     others: [RTX A4000, RTX A5000, RTX A6000, RTX 3060, RTX 3070, RTX 3080, RTX 3090]}
  - {capability: 8.7, others: [Jetson Orin], is_jetson: true, source: *nvidia}
  - {capability: 8.9, data_centre: [L4, L40, L40S], source: *nvidia,
     others: [RTX 6000 Ada, RTX 4060, RTX 4070, RTX 4080, RTX 4090]}
  - {capability: 9.0, data_centre: [H100, H200, GH200, H800], source: *nvidia}
  - {capability: 10.0, data_centre: [B200, GB200], source: *nvidia}
  - {capability: 10.1, is_jetson: true, source: *nvidia}
  - {capability: 10.3, data_centre: [B300, GB300], source: *nvidia}
  - {capability: 11.0, others: [Jetson T4000, Jetson T5000], is_jetson: true, source: *nvidia}
  - {capability: 12.0, source: *nvidia,
     others: [RTX 5050, RTX 5060, RTX 5070, RTX 5080, RTX 5090, RTX PRO 6000 Blackwell]}
  - {capability: 12.1, others: [GB10, DGX Spark], source: *nvidia}
  - {capability: 8.0, data_centre: [A800], confirmed: false, source: &variant the GPU that each is a variant of}
  - {capability: 6.1, others: [GTX 1060, GTX 1070], confirmed: false, source: *variant}
  - {capability: 7.5, others: [GTX 1650, GTX 1660, T1000], confirmed: false, source: *variant}
  - {capability: 8.6, data_centre: [A10G], others: [RTX 3050, RTX A2000, RTX A4500], confirmed: false, source: *variant}
  - {capability: 8.9, data_centre: [L20], others: [RTX 2000 Ada, RTX 4000 Ada, RTX 5000 Ada], confirmed: false, source: *variant}
  - {capability: 12.0, others: [RTX PRO 4000 Blackwell, RTX PRO 5000 Blackwell], confirmed: false, source: *variant}
  - {capability: 9.0, data_centre: [H20], confirmed: false, source: *variant}
  - {capability: 6.1, others: [GTX 1050], confirmed: false, source: *variant}
  - {capability: 7.5, data_centre: [T4G], others: [Quadro RTX 4000, Quadro RTX 5000, T400, T600], confirmed: false, source: *variant}
  - {capability: 8.6, others: [RTX A3000, RTX A5500], confirmed: false, source: *variant}
  - {capability: 8.9, data_centre: [L2], others: [RTX 4050, RTX 4500 Ada, RTX 5880 Ada], confirmed: false, source: *variant}
  - {capability: 10.0, data_centre: [B100], confirmed: false, source: *variant}
  - {capability: 12.0, others: [RTX PRO 2000 Blackwell, RTX PRO 4500 Blackwell], confirmed: false, source: *variant}
  - {capability: 10.7, data_centre: [VR200, VR NVL72], confirmed: false, source: *rubin}

flaws:
  - package: nccl
    versions: ">=2.26.2,<2.26.3,!=2.26.2.post1"
    avoid: 2.26.2
    why: NCCL 2.26.2 fails to allocate host memory in containers, and crashes in large collectives on some GPUs
    fix: use NCCL 2.26.5 (in a stack file, cuda.nccl)
    source: NVIDIA/nccl, commits 0524aef7 and 3000e3c7; pytorch/pytorch issue 152302
  - package: cudnn
    versions: ">=9.11"
    cards: "<7.5"
    why: cuDNN 9.11 and later do not run on GPUs below compute capability 7.5, such as the V100
    fix: on this GPU, use a build or a pin with cuDNN 9.10 or earlier
    source: torch/backends/cudnn/__init__.py of 2.14.1
