"""transformers: block fp8, the reader of gpt-oss, shards and the hub's cache."""

from types import SimpleNamespace

import torch
from expected import Expected
from published import block_fp8, gpt_oss
from transformers import FineGrainedFP8Config
from transformers.integrations.finegrained_fp8 import Fp8Dequantize, Fp8Quantize
from transformers.integrations.mxfp4 import convert_moe_packed_tensors

from . import model as m


def dequantize_fp8(tensors, _=None):
    operands = tensors["weight"], tensors["weight_scale_inv"]
    return Fp8Dequantize(None)._dequantize_one(*operands, torch.float32)


def dequantize_mxfp4(tensors, _):
    operands = tensors["blocks"], tensors["scales"]
    experts = convert_moe_packed_tensors(*operands, dtype=torch.float32)
    return experts.transpose(1, 2).flatten(0, 1)


def make_fp8(model, name, **options):
    """Loading would need a GPU, so this calls the conversion that it applies."""
    config = FineGrainedFP8Config(modules_to_not_convert=["lm_head"], **options)
    convert = Fp8Quantize(SimpleNamespace(quantization_config=config)).convert
    layers = {}
    for module, tensors in m.read_layers(model.source).items():
        converted = convert({".weight": tensors["weight"]})
        layers[module] = {key[1:]: tensor for key, tensor in converted.items()}
    weights = {
        f"{module}.weight": m.make_weight(dequantize_fp8(tensors), "bf16")
        for module, tensors in layers.items()
    }
    return Expected(model.save(name, layers, config.to_dict()), weights)


def read_matrices(folder, prefix=""):
    return {
        name: m.make_weight(tensor.float(), "bf16")
        for name, tensor in m.read_tensors(folder).items()
        if tensor.ndim == 2 and name.startswith(prefix)
    }


def make(model):
    m.check_published(m.get_published_layers(gpt_oss), dequantize_mxfp4)
    # transformers neither writes nor reads ragged blocks, as the first two have.
    m.check_published(m.get_published_layers(block_fp8)[2:], dequantize_fp8)
    yield make_fp8(model, "fp8", weight_block_size=(64, 64))
    yield make_fp8(model, "fp8-ue8m0", weight_block_size=(192, 64), scale_fmt="ue8m0")

    shards = model.folder / "shards"
    model.load().save_pretrained(shards, max_shard_size="2MB")
    assert (shards / "model.safetensors.index.json").exists()
    yield Expected(shards, read_matrices(shards))

    prefix = "model.layers.29.mlp"
    weights = read_matrices(model.snapshot, prefix)
    for folder in model.snapshot, model.snapshot.parent.parent:
        yield Expected(folder, weights, flags=[f"--tensors={prefix}"])
