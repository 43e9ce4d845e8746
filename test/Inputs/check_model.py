"""Usage: check_model.py FILE. Holds every tensor of a GGUF file to the contract."""

import sys
from pathlib import Path

import numpy as np
from contract import (
    assert_product,
    assert_rounded_product,
    assert_same_bits,
    gaussian,
)
from gguf import GGMLQuantizationType as Type
from kernels import Kernels
from weights import read_gguf

# What --activations=auto means for the types whose codes are not integers.
AUTO = {Type.F32: "f32", Type.F16: "f32", Type.BF16: "bf16"}


def main(path):
    rng = np.random.default_rng(0)
    count = 0
    with Kernels(Path(path)) as kernels:
        for weight in read_gguf(path):
            w = weight.values
            assert_same_bits(kernels.dequantize(weight, threads=2), w, weight.name)
            x = gaussian(rng, max(32, 4096 // len(w) + 1), w.shape[1])
            y = kernels.matmul(weight, x)
            check = assert_product if len(w) >= 16 else assert_rounded_product
            check(y, x, w, AUTO.get(weight.kind, "int8"), weight.name)
            assert_same_bits(kernels.matmul(weight, x[:1], 2), y[:1], weight.name)
            count += 1
    print(f"{Path(path).name}: {count} tensors are bit-exact and meet the contract")


main(*sys.argv[1:])
