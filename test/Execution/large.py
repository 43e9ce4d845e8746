"""Usage: large.py [--pack]. Offsets past 2^32, in elements and in bytes.

The file is sparse. Packing its large tensor writes 4.6 GB.
"""

# RUN: env PYTHONPATH=%inputs:%S/Inputs %python %s %if slow %{ --pack %}

import ctypes
import sys
import tempfile
from pathlib import Path

import numpy as np
from contract import assert_rounded_product, gaussian
from gguf import GGMLQuantizationType as Type
from handmade_gguf import gguf, tensor
from kernels import Kernels, address
from module import Module
from weights import moderate

N, K = (1 << 18) + 48, 1 << 14
rng = np.random.default_rng(0)
# The large tensor has zeros and then these rows. The small one follows it.
tail, small = (moderate(name, Type.Q8_0, (32, K), rng) for name in ("tail", "small"))
x = gaussian(rng, 1, K)
size = N * tail.data.shape[1]
path = Path((folder := tempfile.TemporaryDirectory()).name, "large.gguf")
records = [
    tensor("large", [K, N], Type.Q8_0),
    tensor("small", [K, 32], Type.Q8_0, size),
]
start = gguf(records, data=0)
with path.open("wb") as file:
    file.write(start)
    file.seek(len(start) + size - tail.data.nbytes)
    file.write(tail.data.tobytes() + small.data.tobytes())


def check_large(kernels, function, *weights):
    y = np.full((1, N), np.nan, np.float32)
    operands = address(x), ctypes.c_int64(1), *weights, address(y)
    kernels.call(function, kernels.get_context(2), *operands)
    assert not y[:, :-32].any()
    assert_rounded_product(y[:, -32:], x, tail.values, "int8", function)


flags = [] if "--pack" in sys.argv else ["--tensors=small"]
with Kernels(path, flags=flags) as kernels:
    np.testing.assert_array_equal(kernels.dequantize(small), small.values)
    if "--pack" in sys.argv:
        check_large(kernels, "matmul_large")

MODULE = f"""
!w = !bq.tensor<{N}x{K}, q8_0>
!x = tensor<?x{K}xf32>
func.func @project(%x: !x, %w: !w) -> tensor<?x{N}xf32> {{
  %r = bq.round_activations %x to int8 : !x
  %y = bq.matmul %r, %w : !x, !w
  return %y : tensor<?x{N}xf32>
}}
func.func @embed(%w: !w, %row: tensor<1xi32>) -> tensor<1x{K}xf32> {{
  %e = bq.gather %w[%row] : !w, tensor<1xi32> -> tensor<1x{K}xf32>
  return %e : tensor<1x{K}xf32>
}}
"""
# Reading untouched memory takes none.
rows = np.zeros((N, tail.data.shape[1]), np.uint8)
rows[-32:] = tail.data
with Module(MODULE, "host") as module:
    check_large(module, "project", address(rows))
    last, values = np.int32([N - 1]), np.empty(K, np.float32)
    module.call("embed", module.get_context(1), *map(address, (rows, last, values)))
    np.testing.assert_array_equal(values, tail.values[-1])
