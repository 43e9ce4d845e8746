"""compressed-tensors, with the range of each group as its calibration."""

import compressed_tensors.quantization as ct
import torch
from compressed_tensors.compressors import BaseCompressor, ModelCompressor
from compressed_tensors.compressors.mx_utils import decompress_mx_scale
from compressed_tensors.compressors.nvfp4.helpers import unpack_fp4_from_uint8
from compressed_tensors.quantization.utils import calculate_qparams, generate_gparam
from expected import Expected
from published import compressed_tensors as published
from published.checkpoint import ATTENTION
from published.compressed_tensors import describe
from torch.nn.functional import max_pool2d

from . import model as m


def preset(name):
    return ct.preset_name_to_scheme(name, ["Linear"])


def custom(weights, inputs=None):
    return ct.QuantizationScheme(
        targets=["Linear"], weights=weights, input_activations=inputs
    )


SCHEMES = {
    "fp8-tensor": preset("FP8"),
    "fp8-channel": preset("FP8_DYNAMIC"),
    "fp8-block": preset("FP8_BLOCK"),
    "int8-dynamic": preset("W8A8"),
    "int8-static": custom(describe("int", 8, "channel"), describe("int", 8, "tensor")),
    "packed-int4": custom(describe("int", 4, "group")),
    "packed-int4-asymmetric": custom(describe("int", 4, "group", symmetric=False)),
    "packed-int8": custom(describe("int", 8, "channel")),
    "packed-int8-asymmetric": custom(describe("int", 8, "group", symmetric=False)),
    "nvfp4": preset("NVFP4"),
    "mxfp4": preset("MXFP4A16"),
}
CACHES = {"fp8-tensor": "tensor", "fp8-channel": "attn_head"}


def observe(module, name, values, arguments):
    """Sets the scales of a matrix of weights, inputs, keys or values."""
    divisor = getattr(module, f"{name}_global_scale", None)
    if divisor is not None:
        divisor.copy_(generate_gparam(values.min(), values.max()))
    if (scale := getattr(module, f"{name}_scale", None)) is None:
        return
    row = 1, arguments.group_size or values.shape[1]
    blocks = {"tensor": values.shape, "block": arguments.block_structure}
    block = tuple(blocks.get(arguments.strategy, row))
    low, high = (
        sign * max_pool2d(sign * values[None], block, ceil_mode=True)[0]
        for sign in (-1, 1)
    )
    scales, zeros = calculate_qparams(low, high, arguments, divisor)
    scale.copy_(scales.reshape(scale.shape))
    if not arguments.symmetric:
        getattr(module, f"{name}_zero_point").copy_(zeros)


def record(model):
    """The input and the output of each projection."""
    network, seen = model.load(), {}
    for name in m.MODULES:
        network.get_submodule(name).register_forward_hook(
            lambda _, x, y, name=name: seen.update({name: (x[0][0], y[0])})
        )
    network(model.tokens[:1, :32])
    return seen


def quantize(model, folder, scheme, cache, seen):
    network = model.load()
    config = ct.QuantizationConfig(
        config_groups={"group_0": scheme},
        ignore=["lm_head"],
        kv_cache_scheme=cache and describe("float", 8, cache),
    )
    ct.apply_quantization_config(network, config)
    for name in m.MODULES:
        module = network.get_submodule(name)
        observe(module, "weight", module.weight, scheme.weights)
        observe(module, "input", seen[name][0], scheme.input_activations)
    for name in "kv" if cache else "":
        outputs = seen[f"{ATTENTION}.{name}_proj"][1]
        heads = outputs.T.reshape(network.config.num_key_value_heads, -1)
        observe(network.get_submodule(ATTENTION), name, heads, config.kv_cache_scheme)
    compressor = ModelCompressor.from_pretrained_model(network)
    compressor.compress_model(network)
    network.save_pretrained(folder)
    compressor.update_config(folder)


def dequantize(tensors, scheme):
    scheme = ct.QuantizationScheme(**{"targets": []} | scheme)
    scale = tensors["weight_scale"]
    scale = decompress_mx_scale(scale) if scale.dtype == torch.uint8 else scale
    if "fp4" not in scheme.format:
        compressor = BaseCompressor.get_value_from_registry(scheme.format)
        tensors = tensors | {"weight_scale": scale.float()}
        return compressor.decompress(tensors, scheme)["weight"]
    # These are the steps of `decompress`, which would round them to bf16.
    packed = tensors["weight_packed"]
    codes = unpack_fp4_from_uint8(packed, len(packed), 2 * packed.shape[1]).float()
    divisor = tensors.get("weight_global_scale")
    return ct.dequantize(codes, scale.float(), None, scheme.weights, None, divisor)


def read_weight(tensors, scheme):
    values = dequantize(tensors, scheme)
    is_fp8 = (scheme["weights"]["type"], scheme["weights"]["num_bits"]) == ("float", 8)
    precision = "bf16" if is_fp8 else "int8"
    if "input_scale" not in tensors:
        return m.make_weight(values, precision)
    scale = tensors["input_scale"].float()
    arguments = ct.QuantizationArgs(**scheme["input_activations"])
    return m.make_weight(
        values,
        precision,
        scale * (448 if is_fp8 else 127),
        lambda x: ct.fake_quantize(x, scale, None, arguments),
    )


def read(folder, cache):
    config = m.read_config(folder)["quantization_config"]
    scheme = config["config_groups"]["group_0"]
    layers = m.read_layers(folder).items()
    weights = {f"{name}.weight": read_weight(each, scheme) for name, each in layers}
    attention = m.read_layers(folder, [ATTENTION])[ATTENTION]
    kv = cache and tuple(m.to_numpy(attention[f"{name}_scale"]) for name in "kv")
    return Expected(folder, weights, kv)


@torch.no_grad()
def make(model):
    layers = m.get_published_layers(published)
    # compressed_tensors_act_order.py has the release that reads group indices.
    layers = [each for each in layers if ".weight_g_idx" not in each.tensors]
    m.check_published([layer for layer in layers if layer.scheme], dequantize)
    seen = record(model)
    for name, scheme in SCHEMES.items():
        quantize(model, model.folder / name, scheme, CACHES.get(name), seen)
        yield read(model.folder / name, CACHES.get(name))
