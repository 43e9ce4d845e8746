"""Compiles a checkpoint, and calls its kernels through their C interface."""

import ctypes
import math
import mmap
import os
import re
import tempfile
from pathlib import Path

import numpy as np
from compiler import OnlyCompiling, compile_library, is_gpu, stop_if_only_compiling
from weights import write_gguf

LIBC = ctypes.CDLL(None)
UNWRITTEN = 0x7FA5A5A5  # A signalling NaN, which no arithmetic produces.


class Options(ctypes.Structure):
    _fields_ = [
        ("weights_path", ctypes.c_char_p),
        ("weights", ctypes.c_void_p),
        ("weights_size", ctypes.c_size_t),
        ("threads", ctypes.c_size_t),
        ("parallel_for", ctypes.c_void_p),
        ("parallel_for_state", ctypes.c_void_p),
    ]


def address(array):
    return ctypes.c_void_p(array.ctypes.data)


def fenced_as(dtype, shape):
    """An array that ends at a guard page, or with BQ_GUARD_START starts at one."""
    size, page = np.dtype(dtype).itemsize * math.prod(shape), mmap.PAGESIZE
    end = (size // page + 2) * page
    memory = np.frombuffer(mmap.mmap(-1, end + page), np.uint8)
    memory.view(np.uint32)[:] = UNWRITTEN
    for guard in 0, end:
        assert LIBC.mprotect(address(memory[guard:]), page, 0) == 0
    start = page if "BQ_GUARD_START" in os.environ else end - size
    return memory[start : start + size].view(dtype).reshape(shape)


def fenced(*shape):
    return fenced_as(np.float32, shape)


class Kernels:
    """A context manager for one compiled library."""

    def __init__(self, source, target="host", activations="auto", flags=()):
        """`source` is the path of a checkpoint, or a list of weights."""
        self.folder = tempfile.TemporaryDirectory()
        folder = Path(self.folder.name)
        if isinstance(source, list):
            source = write_gguf(folder / "model.gguf", source)
        flags = [*flags, f"--target={target}", f"--activations={activations}"]
        flags += ["--kernels"] * (Path(source).suffix != ".mlir")
        compile_library(source, folder / "k.so", *flags)
        self.is_gpu = is_gpu(target)
        self.library = ctypes.CDLL(folder / "k.so")
        self.library.k_last_error.restype = ctypes.c_char_p
        self.contexts = {}
        self.weights = None
        if (folder / "k.weights").exists():
            packed = np.memmap(folder / "k.weights", mode="r")
            self.weights = fenced_as(np.uint8, [packed.size + -packed.size % 64])
            self.weights[: packed.size] = packed

    def __enter__(self):
        return self

    def __exit__(self, kind, *exception):
        for context in self.contexts.values():
            self.library.k_destroy(context)
        self.folder.cleanup()
        return kind is OnlyCompiling

    def call(self, function, *arguments):
        stop_if_only_compiling()
        status = self.library["k_" + function](*arguments)
        assert status == 0, self.library.k_last_error().decode()

    def get_context(self, threads):
        # A GPU's driver would compile the kernels again for each context.
        threads = 1 if self.is_gpu else threads
        if threads not in self.contexts:
            context = ctypes.c_void_p()
            options = Options(threads=threads)
            if self.weights is not None:
                options.weights = address(self.weights)
                options.weights_size = self.weights.size
            self.call("create", ctypes.byref(options), ctypes.byref(context))
            self.contexts[threads] = context
        return self.contexts[threads]

    def run(self, operation, weight, threads, inputs, shape):
        function = operation + "_" + re.sub("[^A-Za-z0-9]", "_", weight.name)
        result = fenced(*shape)
        self.call(function, self.get_context(threads), *inputs, address(result))
        assert (result.view(np.uint32) != UNWRITTEN).all(), f"{function} left a gap"
        return result

    def dequantize(self, weight, threads=1):
        return self.run("dequantize", weight, threads, [], weight.values.shape)

    def matmul(self, weight, x, threads=1):
        rows, columns = weight.values.shape
        operand = fenced(len(x), columns)
        operand[:] = x
        inputs = [address(operand), ctypes.c_int64(len(x))]
        return self.run("matmul", weight, threads, inputs, (len(x), rows))
