"""Act-order, by an older compressed-tensors: the current one has dropped it."""

import compressed_tensors.quantization as ct
import torch
from compressed_tensors.compressors import PackedQuantizationCompressor
from compressed_tensors.quantization.utils import calculate_qparams
from expected import Expected
from published import compressed_tensors as published

from . import model as m

ARGUMENTS = published.describe("int", 4, "group", symmetric=False, actorder="group")
compressor = PackedQuantizationCompressor()


def quantize(weight):
    arguments = ct.QuantizationArgs(**ARGUMENTS)
    order = weight.float().norm(dim=0).argsort(descending=True)
    groups = (order.argsort() // arguments.group_size).int()
    ranges = weight[:, order].unflatten(1, (-1, arguments.group_size)).aminmax(dim=2)
    scales, zeros = calculate_qparams(*ranges, arguments)
    tensors = compressor.compress_weight(weight, scales, arguments, zeros, groups)
    return tensors | {"weight_scale": scales, "weight_g_idx": groups}


def dequantize(tensors, scheme):
    tensors = tensors | {"weight_scale": tensors["weight_scale"].float()}
    arguments = ct.QuantizationArgs(**scheme["weights"])
    return compressor.decompress_weight(tensors, arguments)


@torch.no_grad()
def make(model):
    layers = m.get_published_layers(published)
    layers = [layer for layer in layers if ".weight_g_idx" in layer.tensors]
    m.check_published(layers, dequantize)
    scheme = {"targets": ["Linear"], "weights": ARGUMENTS}
    config = ct.QuantizationConfig(
        config_groups={"group_0": scheme}, format="pack-quantized", ignore=["lm_head"]
    )
    source = m.read_layers(model.source)
    layers = {name: quantize(tensors["weight"]) for name, tensors in source.items()}
    weights = {}
    for name, tensors in layers.items():
        weight = m.make_weight(dequantize(tensors, scheme), "int8")
        weight.groups = tensors["weight_g_idx"].numpy()
        weights[f"{name}.weight"] = weight
    yield Expected(model.save("act-order", layers, config.model_dump()), weights)
