"""optimum-rbln's configuration, and the aliases that it accepts."""

import numpy as np

from . import checkpoint as c

N, K = c.SHAPE


def integers(bits, name, shape, block):
    codes = (c.random_codes(bits) - (1 << bits - 1)).astype(np.int8)
    return c.scaled_layer(codes, c.random_scales(shape), block, name)


def fp8(name, shape, input_name):
    block = (1, K) if shape else c.SHAPE
    codes, scales = c.random_fp8(), c.random_scales(shape)
    return c.scaled_layer(codes, scales, block, name, input_name)


def configure(name, layers, quantization, **more):
    content = {"quantization": {"format": "rbln"} | quantization}
    return c.Checkpoint(name, layers, None, {"rbln_config.json": content}, **more)


def make():
    layers = [
        integers(8, "scales", (1, N), (1, K)),
        integers(8, "w_scale", (N, K // 64), (1, 64)),
    ]
    yield configure("int8", layers, {"weights": "int8"})
    layers = [integers(4, "scale", (N,), (1, K))]
    yield configure("int4", layers, {"precision": "w4a16"})

    layers = [
        fp8("scale", (), "act_scale"),
        fp8("scales", (N, 1), "activation_scale"),
        fp8("w_scale", (N, 1, 1), "a_scale"),
    ]
    joint = np.float32([0.5])
    others = {f"{c.ATTENTION}.kv_scales": joint}
    quantization = {"weights": "fp8", "activations": "fp8", "kv_caches": "fp8"}
    yield configure("fp8", layers, quantization, others=others, kv_scales=(joint,) * 2)
