"""AMD Quark, from calibration to export, and read back by its importer."""

import torch
from expected import Expected
from published import quark as published
from published.checkpoint import ATTENTION
from quark.torch import (
    LLMTemplate,
    ModelQuantizer,
    export_safetensors,
    import_model_from_safetensors,
)
from quark.torch.kernel import dequantize
from quark.torch.quantization.config.config import AWQConfig
from quark.torch.utils.pack import create_pack_method
from torch.utils.data import DataLoader

from . import model as m

# A scheme, and options for the export.
EXPORTS = {
    "fp8": ("fp8", {}),
    "fp8-channel": ("ptpc_fp8", {}),
    "fp8-as-autofp8": ("fp8", {"custom_mode": "fp8"}),
    "int8": ("int8", {}),
    "int4": ("int4_wo_64", {}),
    "uint4": ("uint4_wo_64", {}),
    "uint4-sequential": ("uint4_wo_32", {"pack_method": "order"}),
    "int4-as-awq": ("int4_wo_64", {"custom_mode": "awq"}),
    "uint4-as-awq": ("uint4_wo_64", {"custom_mode": "awq"}),
    "mxfp4": ("mxfp4", {}),
}


def export(model, folder, scheme, options):
    cache = "fp8" if scheme == "fp8" else None
    quantizer = ModelQuantizer(
        LLMTemplate.get("llama").get_config(scheme, kv_cache_scheme=cache)
    )
    tokens = model.tokens[:1, :32]
    network = quantizer.quantize_model(model.load(), DataLoader(tokens))
    if options.get("custom_mode") == "awq":  # The label, without the search.
        network.quant_config.algo_config = [AWQConfig()]
    export_safetensors(quantizer.freeze(network), folder, **options)


def read_weight(linear, scheme):
    for quantizer in linear.modules():
        scale = getattr(quantizer, "scale", None)
        if scale is not None and scale.is_floating_point():
            quantizer.scale = scale.float()
    values = linear.weight_quantizer(linear.weight.data).float()
    precision = "bf16" if "fp8" in scheme else "int8"
    if scheme not in ("fp8", "int8"):
        return m.make_weight(values, precision)
    limit = linear.input_quantizer.scale * (448 if scheme == "fp8" else 127)
    return m.make_weight(values, precision, limit, linear.input_quantizer)


def read(model, folder, scheme):
    network = import_model_from_safetensors(model.load(dtype=torch.float32), folder)
    weights = {
        f"{name}.weight": read_weight(network.get_submodule(name), scheme)
        for name in m.MODULES
    }
    if scheme != "fp8":
        return Expected(folder, weights)
    outputs = (network.get_submodule(f"{ATTENTION}.{name}_proj") for name in "kv")
    kv = tuple(m.to_numpy(linear.output_quantizer.scale) for linear in outputs)
    return Expected(folder, weights, kv)


def dequantize_int4(tensors, scheme):
    spec, reorder = scheme["weight"], scheme["pack_method"] == "reorder"
    unpack = create_pack_method(spec["qscheme"], spec["dtype"]).unpack
    codes = unpack(tensors["weight"], reorder)
    zeros = unpack(tensors["weight_zero_point"], reorder)
    scales = tensors["weight_scale"].float()
    scales = scales if scales.shape == zeros.shape else scales.T
    layout = spec["ch_axis"], spec["group_size"], spec["qscheme"]
    return dequantize(spec["dtype"], codes, scales, zeros, *layout)


@torch.no_grad()
def make(model):
    layers = m.get_published_layers(published)
    layers = [layer for layer in layers if "pack_method" in layer.scheme]
    m.check_published(layers, dequantize_int4)
    for name, (scheme, options) in EXPORTS.items():
        export(model, model.folder / name, scheme, options)
        yield read(model, model.folder / name, scheme)
