"""AutoAWQ's GEMM layout."""

import numpy as np
from expected import Weight

from . import checkpoint as c

N, K = c.SHAPE


def quantized(size, signed=False):
    grid = K // size, N
    codes, scales = c.random_codes(4) - 8 * signed, c.random_scales(grid, np.float16)
    zeros = np.zeros(grid, int) if signed else c.random_codes(4, grid)
    tensors = {
        ".qweight": c.pack_as_awq(codes.T),
        ".qzeros": c.pack_as_awq(zeros),
        ".scales": scales,
    }
    block = 1, size
    values = (np.float32(codes) - c.spread(zeros.T, block)) * c.spread(scales.T, block)
    return c.Layer(tensors, Weight(values, "int8"), {"group_size": size})


def make():
    assert c.pack_as_awq(np.arange(8)) == 0x75316420
    config = {"quant_method": "awq", "bits": 4, "zero_point": True}
    config |= {"version": "GEMM", "group_size": 128, "modules_to_not_convert": None}
    yield c.Checkpoint("gemm", [quantized(128)], config)
