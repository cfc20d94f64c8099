"""The shipped stacks for recent frameworks and for libraries, from their real packages."""

import shutil

import pytest

from stackbuild.platforms import AMD64, host_platform
from tests.support.commands import REPOSITORY, report
from tests.support.real_packages import child

pytestmark = [
    pytest.mark.heavy,
    pytest.mark.skipif(host_platform() != AMD64, reason="these stacks are for amd64"),
]

FINE_TUNING = "transformers-5.27-cuda12.8"


@pytest.mark.parametrize(
    ("stack", "further_checks"),
    [
        ("torch-2.10-cuda12.8", {"imports", "libraries"}),
        (FINE_TUNING, {"imports", "libraries", "compile"}),
        ("torch-2.16-cuda13.2", {"imports", "libraries"}),
        ("vllm-0.36-cuda13.0", {"imports", "libraries", "compile"}),
        ("paddle-3.3-cpu", {"all-reduce"}),
        ("paddleseg-2.8-cpu", {"imports", "command-1"}),
        ("mindaudio-0.1-cpu", {"imports", "command-1"}),
    ],
    ids=lambda value: value if isinstance(value, str) else "passes",
)
def test_on_the_cpu(stack, further_checks):
    result = report("build", stack, "--locked", "--test", "--device", "cpu")
    assert result["passed"]
    assert {"train", *further_checks} <= {check["name"] for check in result["checks"]}


def test_transformers_fine_tunes_a_language_model():
    shutil.copy(REPOSITORY / "tests/support/finetune_distilgpt2.py", "train.py")
    additions = """\
models: [{repo: distilbert/distilgpt2, include: ["*.json", "*.txt", model.safetensors]}]
files: [{from: train.py, to: /app/}]
tests: [python /app/train.py]
"""
    stack = child(FINE_TUNING, additions)
    report("build", stack)
    (check,) = report("test", stack, "--device", "cpu", "--check", "command-1")["checks"]
    assert check["status"] == "passed"
