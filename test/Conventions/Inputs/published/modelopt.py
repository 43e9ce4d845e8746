"""NVIDIA ModelOpt, described by hf_quant_config.json."""

import numpy as np
from expected import Weight

from . import checkpoint as c
from .checkpoint import BF16, E2M1, FP8, SHAPE, Checkpoint, Layer

N, K = SHAPE


def fp8():
    codes, scale = c.random_fp8(), c.random_scales(())
    layer = c.scaled_layer(codes, scale, SHAPE, input_name="input_scale")
    layer.scheme = {"quant_algo": "FP8"}
    return layer


def fp8_per_channel():
    layer = c.scaled_layer(c.random_fp8(), c.random_scales(N), (1, K))
    layer.scheme = {"quant_algo": "FP8_PER_CHANNEL_PER_TOKEN"}
    return layer


def nvfp4():
    codes, scales = c.random_codes(4), c.random_scales((N, K // 16), FP8, 64)
    second = c.random_scales((), around=2**-12)
    tensors = {
        ".weight": c.pack(codes, 4, np.uint8),
        ".weight_scale": scales,
        ".weight_scale_2": second,
        ".input_scale": c.random_scales(()),
    }
    values = E2M1[codes] * (c.spread(scales, (1, 16)) * second)
    scheme = {"quant_algo": "NVFP4", "group_size": 16}
    return Layer(tensors, Weight(values, "int8"), scheme)


def awq(smoothed):
    codes, scales = c.random_codes(4) - 8, c.random_scales((N, K // 128))
    tensors = {".weight": c.pack(codes.T, 4, np.uint8).T, ".weight_scale": scales}
    weight = Weight(np.float32(codes) * c.spread(scales, (1, 128)), "int8")
    if smoothed:
        tensors[".pre_quant_scale"] = c.random_scales(K, BF16, 1)
        weight.input_factors = np.float32(tensors[".pre_quant_scale"])
    scheme = {"quant_algo": "W4A16_AWQ", "group_size": 128}
    scheme |= {"has_zero_point": False, "pre_quant_scale": True}
    return Layer(tensors, weight, scheme)


def export(name, layers, quantization, **more):
    defaults = {"kv_cache_quant_algo": None, "exclude_modules": ["lm_head"]}
    content = {
        "producer": {"name": "modelopt", "version": "0.29.0"},
        "quantization": defaults | quantization,
    }
    return Checkpoint(name, layers, None, {"hf_quant_config.json": content}, **more)


def make():
    k, v = np.float32(0.5), np.float32(0.25)
    kv = {f"{c.ATTENTION}.k_proj.k_scale": k, f"{c.ATTENTION}.v_proj.v_scale": v}
    layer = fp8()
    quantization = layer.scheme | {"kv_cache_quant_algo": "FP8"}
    yield export("fp8", [layer], quantization, others=kv, kv_scales=(k, v))

    layers = [awq(smoothed=False), awq(smoothed=True)]
    yield export("awq", layers, layers[0].scheme)

    layers = [nvfp4(), fp8_per_channel()]
    schemes = {c.get_module(i): layer.scheme for i, layer in enumerate(layers)}
    quantization = {"quant_algo": "MIXED_PRECISION", "quantized_layers": schemes}
    yield export("mixed", layers, quantization)
