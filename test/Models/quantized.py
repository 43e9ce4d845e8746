# RUN: rm -rf %t && mkdir %t && %python %s %t
"""Quantized models, against an oracle that is given their decoded weights."""

import sys
from pathlib import Path

import gguf
import numpy as np
from compiled import LIMIT, TOKENS, run_logits
from contract import assert_nmse
from gguf import GGMLQuantizationType as Type
from oracle import Oracle
from published import checkpoint as published
from published import gptq
from tiny import Model

folder = Path(sys.argv[1])


def check(decoded, checkpoint, *flags):
    flags = "--activations=f32", "--target=reference", *flags
    expected = Oracle(decoded)(TOKENS)
    assert_nmse(
        run_logits(checkpoint, TOKENS, *flags), expected, LIMIT, checkpoint.name
    )


def check_convention(model, config, make_layer):
    stored = Model(model.config | {"quantization_config": config}, dict(model.tensors))
    for name in [name for name in model.tensors if name.endswith("_proj.weight")]:
        layer = make_layer(stored.tensors.pop(name).shape)
        module = name.removesuffix(".weight")
        stored.tensors |= {module + end: data for end, data in layer.tensors.items()}
        model.tensors[name] = layer.weight.values
    check(model, stored.save(folder / config["quant_method"]))


def make_fp8_layer(shape):
    codes = published.rng.normal(0, 8, shape).astype(published.FP8)
    scales = published.random_scales(published.get_grid(shape, (32, 32)))
    return published.scaled_layer(codes, scales, (32, 32), "weight_scale_inv")


check_convention(
    Model.make("llama", num_hidden_layers=1),
    {
        "quant_method": "gptq",
        "bits": 4,
        "group_size": 32,
        "sym": True,
        "desc_act": True,
    },
    lambda shape: gptq.quantized("gptq", 4, 32, sym=True, desc_act=True, shape=shape),
)
check_convention(
    Model.make("qwen3-moe", num_hidden_layers=1),
    {"quant_method": "fp8", "weight_block_size": [32, 32]},
    make_fp8_layer,
)

# Blocks run along the rows of a matmul, which GPT-2 stores as columns. It is also
# saved as it was published: with masks, and without a prefix.
model = Model.make("gpt2")
floats = {name.removeprefix("transformer."): t for name, t in model.tensors.items()}
floats["h.0.attn.bias"] = np.ones((1, 1, 600, 600), np.float32)
checkpoint = Model(model.config, floats).save(folder / "gpt2")
for name, data in model.tensors.items():
    kind = Type.Q4_0 if "c_fc" in name else Type.Q5_0 if "wte" in name else Type.Q8_0
    if data.ndim == 2 and "wpe" not in name:
        orient = np.transpose if ".c_" in name else np.asarray
        blocks = gguf.quantize(np.ascontiguousarray(orient(data)), kind)
        model.tensors[name] = orient(gguf.dequantize(blocks, kind))
        if "wte" in name:
            blocks.tofile(folder / "wte.bin")
model.config = model.config | {"n_layer": 1}
flags = "--quantize=q8_0", "--quantize=c_fc=q4_0", "--layers=1"
check(model, checkpoint, *flags, f"--replace=wte.weight=q5_0:{folder / 'wte.bin'}")
