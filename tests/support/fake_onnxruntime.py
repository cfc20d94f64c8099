"""A mock of ONNX Runtime. PROVIDERS lists the providers of its build, and FAULT breaks it."""

import os

import numpy as np

from smoke_tests.training import convolved

__version__ = "1.0"
CPU, FAULT = "CPUExecutionProvider", os.environ.get("FAULT")


def get_available_providers():
    return [*os.environ.get("PROVIDERS", "").split(), CPU]


class SessionOptions(dict):
    add_session_config_entry = dict.__setitem__


class InferenceSession:
    def __init__(self, model, options=None, providers=()):
        self.names = [one if one == CPU else one[0] for one in providers]
        self.may_fall_back = True
        if FAULT == "node" and (options or {}).get("session.disable_cpu_ep_fallback") == "1":
            raise RuntimeError("a node is assigned to the CPU")

    def get_providers(self):
        return [CPU] if FAULT == "start" else [*self.names, CPU]

    def disable_fallback(self):
        self.may_fall_back = False

    def run(self, outputs, inputs):
        if FAULT == "run" and not self.may_fall_back:
            raise RuntimeError("the provider failed")
        result = np.maximum(convolved(inputs["images"], inputs["kernel"]), 0) @ inputs["dense"]
        return [(result * (2 if FAULT == "result" else 1)).astype(np.float32)]
