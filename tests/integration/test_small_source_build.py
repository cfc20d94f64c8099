"""A package with a C extension, compiled in the sandbox by Debian's real compiler."""

from pathlib import Path

from tests.support.commands import report, stackbuild
from tests.support.small_stack import copy_framework_wheel, read_lock, write_stack_like

SETUP = """
from setuptools import Extension, setup

setup(name="doubler", version="1.0", ext_modules=[Extension("doubler", ["doubler.c"])])
"""
EXTENSION = """
#include <Python.h>

static PyObject *twice(PyObject *module, PyObject *value) { return PyNumber_Add(value, value); }
static PyMethodDef methods[] = {{"twice", twice, METH_O}, {NULL}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "doubler", NULL, -1, methods};
PyMODINIT_FUNC PyInit_doubler(void) { return PyModule_Create(&definition); }
"""


def test_the_extension_is_in_the_image_and_what_built_it_is_not(small):
    Path("doubler").mkdir()
    Path("doubler/setup.py").write_text(SETUP)
    Path("doubler/doubler.c").write_text(EXTENSION)
    stack = write_stack_like(small, pip=[copy_framework_wheel(small), "./doubler"])
    report("build", stack)

    lock = read_lock(stack)
    assert "gcc" in [package["name"] for package in lock["toolchain"]["debian"]["packages"]]
    (source,) = lock["sources"]
    assert "setuptools" in [wheel["name"] for wheel in source["wheels"]]

    program = """
import doubler, importlib.metadata, importlib.util, shutil
assert doubler.twice(21) == 42
assert importlib.metadata.version("doubler") == "1.0"
assert importlib.util.find_spec("setuptools") is None
for name in ("cc", "gcc", "g++", "ld", "make"):
    assert shutil.which(name) is None, name
"""
    stackbuild("run", stack, "--", "python", "-c", program)
