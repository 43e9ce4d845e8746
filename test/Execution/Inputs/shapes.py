"""Usage: shapes.py TARGET. Runs the shapes at which tiling goes wrong."""

import sys

import numpy as np
from checks import check_dequantize, check_matmul
from contract import PRECISIONS
from gguf import GGMLQuantizationType as Type
from kernels import Kernels
from weights import Weight, moderate

SHAPES = [
    (Type.Q4_0, 1, 32),
    (Type.Q4_0, 64, 128),
    (Type.Q4_1, 531, 1056),
    (Type.Q4_K, 3, 256),
    (Type.Q6_K, 17, 8448),
    (Type.F16, 1, 1),
    (Type.BF16, 49, 1031),
]


def constant_q8_0(name, rows, columns, code):
    block = np.float16(1).tobytes() + np.int8(code).tobytes() * 32
    data = np.tile(np.frombuffer(block, np.uint8), (rows, columns // 32))
    return Weight(name, Type.Q8_0, data)


# Weights, M, the value of each activation, and that of each result.
SUMS = [
    # The sum overflows an f16 accumulator.
    (constant_q8_0("wide", 3, 4096, 1), [1, 63, 64], 32, 131072),
    # K is no multiple of 128 or 256, and N fills no tile.
    (constant_q8_0("ragged", 3, 4544, 1), [1, 9], 1, 4544),
    # Pairs of products saturate 16 bits, and -128 has no negation. K keeps
    # each partial sum below 2^24, where an f32 accumulator is exact.
    (constant_q8_0("lowest", 3, 1024, -128), [1, 9], -127, 1024 * 128 * 127),
    (constant_q8_0("highest", 3, 1024, 127), [1, 9], 127, 1024 * 127 * 127),
]


def main(target):
    rng = np.random.default_rng(0)
    weights = [moderate(f"{t.name}.{n}x{k}", t, (n, k), rng) for t, n, k in SHAPES]
    for precision in PRECISIONS:
        print(f"{precision} activations on {target}", flush=True)
        with Kernels(weights + [row[0] for row in SUMS], target, precision) as kernels:
            for weight in weights:
                check_dequantize(kernels, weight)
                check_matmul(kernels, weight, precision, rng)
            for weight, batches, activation, expected in SUMS:
                for m in batches:
                    x = np.full((m, weight.values.shape[1]), activation)
                    y = kernels.matmul(weight, x)
                    # The contract's NMSE of 1e-10, asked of each result.
                    np.testing.assert_allclose(y, expected, 1e-5, err_msg=weight.name)


main(*sys.argv[1:])
