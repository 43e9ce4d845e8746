"""GPTQModel, from calibration to saving."""

import os

import torch
from expected import Expected
from gptqmodel import GPTQModel, QuantizeConfig
from gptqmodel.nn_modules.qlinear.torch import TorchLinear
from gptqmodel.utils.model import convert_gptq_v1_to_v2_format_module
from published import gptq as published

from . import model as m

BITS = {"q_proj": 2, "k_proj": 3, "v_proj": 8}
MIXED = {"dynamic": {rf"+:.*\.{name}": {"bits": bits} for name, bits in BITS.items()}}
OPTIONS = {
    "v1": {"group_size": 64, "sym": True, "desc_act": False},
    "v1-act-order": {"group_size": 128, "sym": False, "desc_act": True, **MIXED},
    "v2": {"group_size": 128, "sym": False, "format": "gptq_v2", **MIXED},
}


def dequantize(tensors, scheme):
    layer = TorchLinear(
        **{key: scheme[key] for key in ("bits", "group_size", "sym", "desc_act")},
        in_features=len(tensors["g_idx"]),
        out_features=tensors["scales"].shape[1],
    )
    layer.load_state_dict(tensors)
    if scheme["checkpoint_format"] == "gptq":
        convert_gptq_v1_to_v2_format_module(layer, scheme["bits"], torch.int32)
    layer.scales = layer.scales.float()
    layer.post_init()
    return layer.dequantize_weight().T


def read(folder):
    config = m.read_config(folder, "quantize_config.json")
    weights = {}
    for name, tensors in m.read_layers(folder).items():
        bits = BITS.get(name.split(".")[-1], 4) if config.get("dynamic") else 4
        weight = m.make_weight(dequantize(tensors, config | {"bits": bits}), "int8")
        weight.groups = tensors["g_idx"].numpy()
        weights[f"{name}.weight"] = weight
    return Expected(folder, weights)


def make(model):
    os.environ["GPTQMODEL_CPU_WORKERS"] = "2"  # Its default fails on two cores.
    torch.compiler.set_stance("force_eager")
    m.check_published(m.get_published_layers(published), dequantize)
    samples = [
        {"input_ids": tokens, "attention_mask": torch.ones_like(tokens)}
        for tokens in model.tokens[:, None]
    ]
    for name, options in OPTIONS.items():
        config = QuantizeConfig(bits=4, device="cpu", offload_to_disk=False, **options)
        network = GPTQModel.load(str(model.source), config)
        network.quantize(samples)
        network.save(str(model.folder / name))
        yield read(model.folder / name)
