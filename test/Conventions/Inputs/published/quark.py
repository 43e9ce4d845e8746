"""AMD Quark, in its own layout and labelled as AWQ."""

import numpy as np
from expected import Weight

from . import awq
from . import checkpoint as c

N, K = c.SHAPE


def specify(dtype, qscheme, **more):
    spec = {"dtype": dtype, "qscheme": qscheme, "is_dynamic": False, "ch_axis": None}
    return spec | {"group_size": None, "symmetric": dtype != "uint4"} | more


def fp8_static():
    scale = c.random_scales((), c.BF16)
    layer = c.scaled_layer(c.random_fp8(), scale, c.SHAPE, input_name="input_scale")
    spec = specify("fp8_e4m3", "per_tensor")
    layer.scheme = {"weight": spec, "input_tensors": spec}
    return layer


def fp8_per_channel():
    layer = c.scaled_layer(c.random_fp8(), c.random_scales(N), (1, K))
    layer.scheme = {"weight": specify("fp8_e4m3", "per_channel", ch_axis=0)}
    return layer


def grouped(dtype, reorder=True, legacy=False):
    signed, grid, block = dtype == "int4", (N, K // 64), (1, 64)
    codes, scales = c.random_codes(4) - 8 * signed, c.random_scales(grid, np.float16)
    zeros = np.zeros(grid, int) if signed else c.random_codes(4, grid)
    pack = c.pack_as_awq if reorder else lambda codes: c.pack(codes, 4)
    tensors = {
        ".weight": pack(codes.T),
        ".weight_scale": scales if legacy else scales.T,
        ".weight_zero_point": pack(zeros.T),
    }
    values = (np.float32(codes) - c.spread(zeros, block)) * c.spread(scales, block)
    spec = specify(dtype, "per_group", ch_axis=-1, group_size=64)
    scheme = {"weight": spec, "pack_method": "reorder" if reorder else "order"}
    return c.Layer(tensors, Weight(values, "int8"), scheme)


def mxfp4():
    codes, (exponents, scales) = c.random_codes(4), c.random_exponents((N, K // 32))
    tensors = {".weight": c.pack(codes, 4, np.uint8), ".weight_scale": exponents}
    values = c.E2M1[codes] * c.spread(scales, (1, 32))
    spec = specify("fp4", "per_group", ch_axis=-1, group_size=32, scale_format="e8m0")
    return c.Layer(tensors, Weight(values, "int8"), {"weight": spec})


def describe_export(method="reorder", group=()):
    export = {"weight_format": "real_quantized", "pack_method": method}
    return export | {"kv_cache_group": group}


def export(name, layers, description, **more):
    """The last layer's scheme is global, and the others have patterns."""
    schemes = [
        {key: layer.scheme.get(key) for key in ("weight", "input_tensors")}
        | {"output_tensors": layer.scheme.get("output_tensors"), "bias": None}
        for layer in layers
    ]
    patterns = (f"*{name}" for name in c.PROJECTIONS)
    config = {
        "quant_method": "quark",
        "global_quant_config": schemes[-1],
        "layer_quant_config": dict(zip(patterns, schemes[:-1], strict=False)),
        "exclude": ["lm_head"],
        "export": description,
    }
    return c.Checkpoint(name, layers, config, **more)


def make():
    layers = [fp8_per_channel(), fp8_static(), fp8_static()]
    scale = c.random_scales((), c.BF16)
    for layer in layers[1:]:  # These are the scales of the cache.
        layer.tensors[".output_scale"] = scale
        layer.scheme["output_tensors"] = layer.scheme["weight"]
    layers += [mxfp4(), grouped("int4"), grouped("uint4")]
    description = describe_export(group=["*k_proj", "*v_proj"])
    yield export("reorder", layers, description, kv_scales=(scale, scale))

    layers = [grouped("uint4", False), grouped("int4", False, legacy=True)]
    yield export("order", layers, describe_export("order"))

    config = {"quant_method": "awq", "bits": 4, "group_size": 64, "version": "gemm"}
    config |= {"zero_point": False, "pack_method": "reorder"}
    config |= {"export": describe_export()}
    embedding = c.float_layer()
    embedding.tensors = {".qweight": embedding.tensors[".weight"]}
    layers = {c.get_module(0): awq.quantized(64, signed=True), "embed": embedding}
    yield c.Checkpoint("awq", layers, config)
