"""Mocks a host's vendor tools and driver."""

import sys
from pathlib import Path

DRIVER = """
#include <string.h>
int cuInit(unsigned flags) { return 0; }
int cuDeviceGetCount(int *count) { *count = 2; return 0; }
int cuDeviceGetName(char *name, int size, int device) {
  const char text[] = "Stand-in";
  for (int n = 0; n < sizeof text; n++) name[n] = text[n];
  return 0;
}
"""

_NVIDIA_SMI = """
import sys
driver, gpus = {driver!r}, {gpus!r}
major, arguments = int(driver[:3]), " ".join(sys.argv[1:])
if "--query-gpu=" in arguments:
    fields = arguments.split("--query-gpu=")[1].split()[0].split(",")
    for index, (name, capability) in enumerate(gpus):
        known = dict(index=index, uuid=f"GPU-{{index}}abc", name=name, driver_version=driver)
        if major >= 510:
            known["compute_cap"] = capability
        if major >= 610:
            known |= {{"kmd_version": driver, "driver_version": "[Deprecated]"}}
        if set(fields) - set(known):
            print("Field is not a valid field to query.")
            sys.exit(2)
        print(", ".join(str(known[field]) for field in fields))
else:
    label = "KMD" if major >= 610 else "Driver"
    print(f"| NVIDIA-SMI {{driver}}  {{label}} Version: {{driver}}  |")
"""

NPU_SMI = """\
+---------------------------------------------------------------------------------+
| npu-smi {driver}                 Version: {driver}                              |
+----------------------+---------------+------------------------------------------+
| NPU   Name           | Health        | Power(W)    Temp(C)  Hugepages-Usage(page)|
| Chip                 | Bus-Id        | AICore(%)   Memory-Usage(MB)             |
+======================+===============+==========================================+
| {number}     {chip}  | {health}      | NA          38                0    / 0   |
| 0     {device}       | {bus}         | 0           1200 / 15137     10000/ 32768|
+======================+===============+==========================================+
| NPU     Chip         | Process id    | Process name     | Process memory(MB)    |
+======================+===============+==========================================+
| 0       0            | 4242          | python           | 100                   |
+======================+===============+==========================================+
"""


def program(directory, name, source):
    path = Path(directory, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!{sys.executable} -S\n{source}")
    path.chmod(0o755)


def nvidia_smi(directory, driver, *gpus):
    program(directory, "nvidia-smi", _NVIDIA_SMI.format(driver=driver, gpus=gpus))


def npu_table(chip, driver, number=0, health="OK", device="", bus="0000:81:00.0"):
    return NPU_SMI.format(
        chip=chip, driver=driver, number=number, health=health, device=device, bus=bus
    )


def npu_smi(directory, chip, driver):
    program(directory, "npu-smi", f"print({npu_table(chip, driver)!r})")
