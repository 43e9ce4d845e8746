"""The MXFP4 experts of gpt-oss, under both sets of names."""

import numpy as np
from expected import Weight

from . import checkpoint as c

EXPERTS, ROWS, BLOCKS = 3, 32, 5


def experts(separator):
    codes = c.random_codes(4, (EXPERTS, ROWS, BLOCKS, 32))
    exponents, scales = c.random_exponents(codes.shape[:-1])
    tensors = {
        f"{separator}blocks": c.pack(codes, 4, np.uint8),
        f"{separator}scales": exponents,
    }
    values = (c.E2M1[codes] * scales[..., None]).reshape(EXPERTS * ROWS, -1)
    return c.Layer(tensors, Weight(values, "int8"))


def make():
    module = "model.layers.0.mlp.experts.gate_up_proj"
    bias = {f"{module}_bias": c.random_scales((EXPERTS, ROWS), c.BF16)}
    config = {"quant_method": "mxfp4", "modules_to_not_convert": ["lm_head"]}
    yield c.Checkpoint("transformers", {module: experts("_")}, config, others=bias)
    yield c.Checkpoint("original", {"block.0.mlp.mlp1_weight": experts(".")}, None)
