"""AutoAWQ's rounding and packing, without its search for scales."""

from types import SimpleNamespace

import torch
from awq.models._config import AwqConfig
from awq.modules.linear.gemm import WQLinear_GEMM
from awq.quantize.quantizer import AwqQuantizer
from awq.utils.packing_utils import dequantize_gemm
from expected import Expected
from published import awq as published

from . import model as m

SIZE = 64


def quantize(linear):
    options = SimpleNamespace(group_size=SIZE, zero_point=True, w_bit=4)
    weight, scales, zeros = AwqQuantizer.pseudo_quantize_tensor(options, linear.weight)
    linear.weight.data = weight
    scales, zeros = scales.T.contiguous(), zeros.T.contiguous()
    return WQLinear_GEMM.from_linear(linear, 4, SIZE, False, scales, zeros).state_dict()


def dequantize(tensors, scheme):
    operands = tensors["qweight"], tensors["qzeros"], tensors["scales"].float()
    return dequantize_gemm(*operands, 4, scheme["group_size"]).T


@torch.no_grad()
def make(model):
    m.check_published(m.get_published_layers(published), dequantize)
    network = model.load(dtype=torch.float16)
    layers = {name: quantize(network.get_submodule(name)) for name in m.MODULES}
    config = AwqConfig(q_group_size=SIZE).to_transformers_dict()
    weights = {
        f"{name}.weight": m.make_weight(dequantize(tensors, config), "int8")
        for name, tensors in layers.items()
    }
    yield Expected(model.save("gemm", layers, config), weights)
