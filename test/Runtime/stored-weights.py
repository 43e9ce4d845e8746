"""A weights file of version 1 still serves the library of its source."""

# RUN: rm -rf %t && mkdir %t && cd %t && %python %s %S/Inputs/version-1.weights

import hashlib
import subprocess
import sys

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type
from weights import Weight, write_gguf


def make_weight(kind):
    elements, size = gguf.GGML_QUANT_SIZES[kind]
    data = hashlib.shake_128(kind.name.encode()).digest(3 * 256 // elements * size)
    return Weight(kind.name, kind, np.frombuffer(data, np.uint8).reshape(3, -1))


KINDS = Type.Q4_0, Type.Q8_0, Type.Q4_K, Type.Q6_K, Type.IQ2_XS, Type.TQ1_0
weights = [make_weight(kind) for kind in KINDS]
write_gguf("source.gguf", weights)
subprocess.run(["bq-compile", "source.gguf", "--kernels", "-o", "k.so"], check=True)
for weight in weights:
    flags = [f"--function=dequantize_{weight.name}", f"--weights={sys.argv[1]}"]
    subprocess.run(["bq-run", "k.so", *flags, "--output=w.npy"], check=True)
    np.testing.assert_array_equal(np.load("w.npy"), weight.values, weight.name)
