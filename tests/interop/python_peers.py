"""Usage: python_peers.py BRIDGE numpy|torch

Checks DLPack against that library, and safetensors against the reference implementation, both ways.
"""

import ctypes
import importlib
import sys
import tempfile
from pathlib import Path

import numpy as np

bridge = ctypes.PyDLL(sys.argv[1])
library = importlib.import_module(sys.argv[2])
safetensors = importlib.import_module(f"safetensors.{sys.argv[2]}")

capsules = ctypes.pythonapi
capsules.PyCapsule_GetPointer.restype = ctypes.c_void_p
capsules.PyCapsule_GetPointer.argtypes = capsules.PyCapsule_SetName.argtypes = [ctypes.py_object, ctypes.c_char_p]
capsules.PyCapsule_New.restype = ctypes.py_object
capsules.PyCapsule_New.argtypes = [ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p]
FRESH, USED = b"dltensor", b"used_dltensor"


class FromLamina:
    def __init__(self, managed):
        self.managed = managed

    def __dlpack__(self, **_):
        return capsules.PyCapsule_New(self.managed, FRESH, None)

    def __dlpack_device__(self):
        return 1, 0


def through(function, x):
    function.restype, function.argtypes = ctypes.c_void_p, [ctypes.c_void_p]
    capsule = x.__dlpack__()
    managed = capsules.PyCapsule_GetPointer(capsule, FRESH)
    capsules.PyCapsule_SetName(capsule, USED)
    return np.asarray(library.from_dlpack(FromLamina(function(managed))))


def check_equal(got, want):
    np.testing.assert_array_equal(np.asarray(got), want, strict=True)


samples = {}
for dtype in ["bool", "int32", "int64", "float32", "float64", "complex64", "complex128"]:
    numbers = np.arange(24).reshape(2, 3, 4) % 5
    whole = library.asarray((numbers * (1 + 2j) if "complex" in dtype else numbers).astype(dtype))
    for name, x in {"whole": whole, "strided é": whole[:, 1:, ::2], "0-d": whole[1, 2, 3, ...], "empty": whole[:0]}.items():
        view = through(bridge.transposed, x)
        check_equal(view, np.asarray(x).T)
        assert name == "empty" or "complex" in dtype or np.shares_memory(view, np.asarray(x))
        check_equal(through(bridge.stacked_twice, x), np.stack([np.asarray(x)] * 2))
        if dtype != "complex128":
            samples[f"{dtype}.{name}"] = library.asarray(np.array(np.asarray(x), order="C"))

# lamina lets go of what it has taken.
owner = np.arange(4.0)
references = sys.getrefcount(owner)
through(bridge.transposed, owner)
assert sys.getrefcount(owner) == references

with tempfile.TemporaryDirectory() as folder:
    theirs, ours = Path(folder, "theirs"), Path(folder, "ours")
    safetensors.save_file(samples, theirs, metadata={"format": "pt"})
    bridge.stack_each_twice(bytes(theirs), bytes(ours))
    loaded = safetensors.load_file(ours)
    assert loaded.keys() == samples.keys()
    for name, x in samples.items():
        check_equal(loaded[name], np.stack([np.asarray(x)] * 2))
