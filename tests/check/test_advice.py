"""Whatever versions a finding's fix proposes, the stack then passes `check`."""

import itertools
import random

import pytest

from stackbuild.accelerators.ascend.config import known_cann
from stackbuild.facts.changes import known_versions
from tests.support.advice import FACTS, edited, edits_in, judged

CURED = (
    *("cann-mismatch", "chip-mismatch", "cuda-mismatch", "driver-mismatch", "gpu-mismatch"),
    *("gpu-through-ptx", "library-mismatch", "no-nvcc", "python-mismatch", "torch-npu-mismatch"),
)


def releases_for(device):
    names = (fact.name for fact in FACTS.frameworks if device in fact.devices)
    return [{"name": n, "version": version} for n in names for version in known_versions(FACTS, n)]


def stack(framework, device, section, random_choices):
    """Return a stack with this hardware, and with other pins that may or may not fit."""
    pip = []
    if framework["name"] == "torch" and random_choices.random() < 0.3:
        pip.append(random_choices.choice(["torchvision==0.22.1", "torchaudio==2.1.0"]))
    if framework["name"] == "torch" and device == "ascend" and random_choices.random() < 0.3:
        pip.append(f"torch-npu=={framework['version']}")
    if device == "cuda" and random_choices.random() < 0.2:
        section = {**section, **random_choices.choice([{"cudnn": "8.9"}, {"devel": True}])}
    return {
        "platforms": ["amd64" if device == "cuda" else "arm64"],
        "python": random_choices.choice(["3.9", "3.10", "3.11", "3.12"]),
        "framework": framework,
        device: {key: value for key, value in section.items() if value},
        "packages": {"pip": pip},
    }


def all_stacks():
    """Yield every release with every kind of device. The drivers and toolkits take turns."""
    choices = random.Random(0)
    gpus = sorted({row.capability for row in FACTS.cards})
    cudas = itertools.cycle(toolkit.version for toolkit in FACTS.cuda_toolkits)
    drivers = [toolkit.driver for toolkit in FACTS.cuda_toolkits]
    for framework, gpu in itertools.product(releases_for("cuda"), gpus):
        version = next(cudas) if choices.random() < 0.3 else None
        section = {"version": version, "gpus": gpu, "driver": choices.choice(drivers)}
        yield stack(framework, "cuda", section, choices)
    chips = ["910", "910B3", "310P3", "310B1", "A3", "950"]
    canns = itertools.cycle(cann.name for cann in known_cann(FACTS))
    drivers = sorted({"23.0.3", *filter(None, (cann.driver for cann in FACTS.cann))})
    for framework, chip in itertools.product(releases_for("ascend"), chips):
        cann = next(canns) if choices.random() < 0.5 else None
        section = {"cann": cann, "chip": chip, "driver": choices.choice(drivers)}
        yield stack(framework, "ascend", section, choices)


def count_followed(data):
    count = 0
    for finding in judged(data, advises=True):
        for edits in edits_in(finding.fix) if finding.code in CURED else ():
            left = judged(edited(data, edits))
            bad = [one for one in left if one.severity == "error" or one.code == finding.code]
            assert not bad, f"{data}\n{finding}\nafter {edits}:\n{bad[0]}"
            count += 1
    return count


def test_advice_passes_for_a_sample_of_the_tables():
    assert sum(map(count_followed, random.Random(1).sample(list(all_stacks()), 30))) > 15


@pytest.mark.heavy
def test_advice_passes_over_the_whole_tables():
    stacks = list(all_stacks())
    assert sum(map(count_followed, stacks)) > len(stacks) / 2


@pytest.mark.parametrize("version", ["2.0.0", "2.2.14", "2.7.1", "2.10.0"])
def test_one_step_of_advice_settles_driver_23_0_3(version):
    data = {
        "python": "3.9",
        "framework": {"name": "mindspore", "version": version},
        "ascend": {"chip": "910B3", "driver": "23.0.3"},
    }
    findings = judged(data, advises=True)
    ways = [edits for finding in findings for edits in edits_in(finding.fix)]
    assert bool(ways) == (version != "2.2.14")
    assert all(judged(edited(data, edits)) == [] for edits in ways)


def test_advice_changes_the_pins_that_go_with_the_release():
    data = {
        "python": "3.8",
        "platforms": ["amd64"],
        "framework": {"name": "torch", "version": "2.1.0"},
        "cuda": {"cudnn": "8.9", "gpus": "RTX 5090", "driver": "570.124.06"},
        "packages": {"pip": ["torchvision==0.16.0"]},
    }
    (finding,) = judged(data, advises=True)
    assert finding.fix.startswith(
        "set framework.version to 2.7.1 and cuda.version to 12.8 and cuda.cudnn to 9.7.1 and "
        "python to 3.9 and ask for torchvision==0.22.1"
    )
