"""Mocks enough of MindSpore for its vendor check. FAULT selects a failure to simulate."""

import os
import signal
import time

FAULT = os.environ.get("FAULT", "")
__version__ = "2.0.0"
GRAPH_MODE, PYNATIVE_MODE = 0, 1
communication = dataset = ops = None

if FAULT == "import":
    raise AttributeError("module 'PIL.Image' has no attribute 'ANTIALIAS'")


class nn:
    Cell = object


def set_context(**options):
    pass


def run_check():
    if FAULT == "segfault":
        os.kill(os.getpid(), signal.SIGSEGV)
    if FAULT == "exit":
        os._exit(0)
    if FAULT == "hang":
        time.sleep(600)
    if FAULT == "run_check":
        print("MindSpore running check failed.")
        return
    target = "GPU" if FAULT == "device" else "CPU"
    print(f"The calculation is correct, installed on platform [{target}] successfully!")
