"""compressed-tensors: every format, in one checkpoint of mixed precision."""

import numpy as np
from expected import Weight

from . import checkpoint as c
from .checkpoint import BF16, E2M1, FP8, SHAPE, Checkpoint, Layer

N, K = SHAPE
BLOCKS = {"tensor": SHAPE, "channel": (1, K), "group": (1, 64), "block": (128, 128)}


def describe(kind, bits, strategy, **more):
    sizes = {"group": {"group_size": 64}, "block": {"block_structure": [128, 128]}}
    arguments = {"type": kind, "num_bits": bits, "strategy": strategy}
    defaults = {"symmetric": True, "dynamic": False, **sizes.get(strategy, {})}
    return arguments | defaults | more


def unpacked(kind, strategy, inputs=None, symmetric=True, shape=SHAPE):
    block = BLOCKS[strategy]
    grid = (1,) if strategy == "tensor" else c.get_grid(shape, block)
    integers = c.random_codes(8, shape).astype(np.int8)
    codes = c.random_fp8(shape) if kind == "float" else integers
    scales = c.random_scales(grid, BF16)
    input_name = "input_scale" if inputs == "tensor" else None
    layer = c.scaled_layer(codes, scales, block, input_name=input_name)
    if not symmetric:
        zeros = c.random_codes(8, grid).astype(np.int8)
        layer.tensors[".weight_zero_point"] = zeros
        layer.weight.values = (codes - c.spread(zeros, block)) * c.spread(scales, block)
    layer.scheme = {
        "format": f"{kind}-quantized",
        "weights": describe(kind, 8, strategy, symmetric=symmetric),
        "input_activations": inputs
        and describe(kind, 8, inputs, dynamic=inputs == "token"),
    }
    return layer


def packed(bits, strategy, symmetric=True, actorder=None):
    block = BLOCKS[strategy]
    grid = c.get_grid(SHAPE, block)
    codes, scales = c.random_codes(bits), c.random_scales(grid, BF16)
    zeros = np.full(grid, 1 << bits - 1) if symmetric else c.random_codes(bits, grid)
    groups = np.arange(K) // block[1]
    tensors = {
        ".weight_packed": c.pack(codes, bits),
        ".weight_scale": scales,
        ".weight_shape": np.int64(SHAPE),
    }
    if not symmetric:
        tensors[".weight_zero_point"] = c.pack(zeros.T, bits).T
    if actorder == "group":
        groups = tensors[".weight_g_idx"] = c.random_groups(K, block[1])
    values = np.float32(codes - zeros[:, groups]) * np.float32(scales[:, groups])
    weights = describe("int", bits, strategy, symmetric=symmetric, actorder=actorder)
    scheme = {"format": "pack-quantized", "weights": weights}
    return Layer(tensors, Weight(values, "int8", groups=groups), scheme)


def nvfp4():
    codes, scales = c.random_codes(4), c.random_scales((N, K // 16), FP8, 64)
    divisor = c.random_scales(1, around=4096)
    tensors = {
        ".weight_packed": c.pack(codes, 4, np.uint8),
        ".weight_scale": scales,
        ".weight_global_scale": divisor,
        ".input_global_scale": c.random_scales(1, around=512),
    }
    values = E2M1[codes] * (c.spread(scales, (1, 16)) / divisor)
    weights = describe("float", 4, "tensor_group", group_size=16)
    scheme = {
        "format": "nvfp4-pack-quantized",
        "weights": weights,
        "input_activations": weights | {"dynamic": "local"},
    }
    return Layer(tensors, Weight(values, "int8"), scheme)


def mxfp4():
    codes, (exponents, scales) = c.random_codes(4), c.random_exponents((N, K // 32))
    tensors = {".weight_packed": c.pack(codes, 4, np.uint8), ".weight_scale": exponents}
    weights = describe("float", 4, "group", group_size=32)
    scheme = {"format": "mxfp4-pack-quantized", "weights": weights}
    values = E2M1[codes] * c.spread(scales, (1, 32))
    return Layer(tensors, Weight(values, "int8"), scheme)


def make():
    layers = [
        unpacked("float", "tensor", inputs="tensor"),
        unpacked("float", "channel", inputs="token"),
        unpacked("float", "block", shape=(136, 320)),
        unpacked("int", "channel", inputs="tensor"),
        unpacked("int", "channel", inputs="token", symmetric=False),
        packed(4, "group", actorder="weight"),
        packed(4, "group", symmetric=False, actorder="group"),
        packed(8, "channel", symmetric=False),
        nvfp4(),
        mxfp4(),
    ]
    modules = {c.get_module(index): layer for index, layer in enumerate(layers)}
    config = {
        "quant_method": "compressed-tensors",
        "format": "mixed-precision",
        "config_groups": {
            f"group_{index}": layer.scheme | {"targets": [f"re:{module}$"]}
            for index, (module, layer) in enumerate(modules.items())
        },
        "ignore": ["lm_head"],
        "kv_cache_scheme": describe("float", 8, "attn_head"),
    }
    kv = tuple(c.random_scales((2, 1, 1), BF16) for _ in "kv")
    others = {
        f"model.layers.{layer}.self_attn.{name}_scale": scale
        for layer in range(2)
        for name, scale in zip("kv", kv, strict=True)
    }
    modules["lm_head"] = c.float_layer()
    yield Checkpoint("mixed", modules, config, others=others, kv_scales=kv)
