"""Public mirrors in China, by short names."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Preset:
    """The URLs of one provider's PyPI, conda-forge and Debian mirrors."""

    pip: str
    conda: str
    debian: str


_TUNA_CONDA = "https://mirrors.tuna.tsinghua.edu.cn/anaconda/cloud/conda-forge"

# Providers with no reliable conda-forge mirror use TUNA's.
PRESETS = {
    "tuna": Preset(
        "https://pypi.tuna.tsinghua.edu.cn/simple",
        _TUNA_CONDA,
        "https://mirrors.tuna.tsinghua.edu.cn/debian",
    ),
    "ustc": Preset(
        "https://mirrors.ustc.edu.cn/pypi/simple",
        "https://mirrors.ustc.edu.cn/anaconda/cloud/conda-forge",
        "https://mirrors.ustc.edu.cn/debian",
    ),
    "aliyun": Preset(
        "https://mirrors.aliyun.com/pypi/simple", _TUNA_CONDA, "https://mirrors.aliyun.com/debian"
    ),
    "huawei": Preset(
        "https://repo.huaweicloud.com/repository/pypi/simple",
        _TUNA_CONDA,
        "https://repo.huaweicloud.com/debian",
    ),
}
SPELLINGS = {**{name: name for name in PRESETS}, "tsinghua": "tuna", "huaweicloud": "huawei"}
