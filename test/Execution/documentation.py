# RUN: rm -rf %t && mkdir %t && cd %t && %python %s %source_root/docs/Weights.md
# RUN: bq-opt layers.mlir --convert-elementwise-to-linalg --canonicalize \
# RUN:   --bq-to-vector | FileCheck %s --implicit-check-not=linalg
# CHECK: func.func @project
"""Runs the examples in the page."""

import ctypes
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
from contract import assert_product, assert_same_bits, gaussian
from gguf import GGMLQuantizationType as Type
from kernels import address
from weights import quantized


def get_examples(language):
    page = Path(sys.argv[1]).read_text()
    return "".join(re.findall(f"```{language}\n(.*?)```", page, re.S))


def run(function, *inputs):
    command = ["bq-run", "./layers.so", f"--function={function}", "--output=y.npy"]
    for number, array in enumerate(inputs):
        np.save(f"{number}.npy", array)
        command.append(f"--input={number}.npy")
    subprocess.run(command, check=True)
    return np.load("y.npy")


def multiply_packed(x, rows):
    Path("pack.c").write_text(get_examples("c"))
    build = "cc -Wall -Werror -shared -fPIC pack.c ./layers.so -o pack.so"
    subprocess.run(build.split(), check=True)
    library, context = ctypes.CDLL("./pack.so"), ctypes.c_void_p()
    library.pack.restype = ctypes.c_void_p
    assert library.layers_create(None, ctypes.byref(context)) == 0
    packed = ctypes.c_void_p(library.pack(context, address(rows)))
    y = np.empty((len(x), len(rows)), np.float32)
    inputs = [address(x), ctypes.c_int64(len(x)), packed]
    assert library.layers_from_packed(context, *inputs, address(y)) == 0
    library.layers_destroy(context)
    return y


rng = np.random.default_rng(0)
w = quantized("w", Type.Q4_0, gaussian(rng, 96, 64))
w.data.tofile("model.bin")
Path("layers.mlir").write_text(get_examples("mlir"))
subprocess.run(["sh", "-ec", get_examples("sh")], check=True)

x = gaussian(rng, 50, 64)
y = run("from_file", x)
assert_product(y, x, w.values, "f32", "from_file")
assert_same_bits(run("from_rows", x, w.data), y, "from_rows")
assert_same_bits(multiply_packed(x, w.data), y, "from_packed")

tokens = np.int32([95, 0, 7])
assert_same_bits(run("embed", w.data, tokens), np.float16(w.values[tokens]), "embed")

bias, residual = gaussian(rng, 96), gaussian(rng, 50, 96)
expected = np.float16(y + bias + residual)
assert_same_bits(run("project", x, w.data, bias, residual), expected, "project")

experts = rng.integers(3, size=50, dtype=np.int32)
expected = y.reshape(50, 3, 32)[np.arange(50), experts]
assert_same_bits(run("route", x, experts), expected, "route")

halves = np.float16(x)
y = run("from_halves", halves, w.data)
assert_product(y, np.float32(halves), w.values, "int8", "from_halves")
