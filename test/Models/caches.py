# RUN: rm -rf %t && mkdir %t && %python %s %t
"""Each type of cache, against an oracle that rounds keys and values alike."""

import subprocess
import sys
from pathlib import Path

import gguf
import ml_dtypes
import numpy as np
from compiled import LIMIT, TOKENS, run_logits
from contract import assert_nmse
from oracle import Oracle
from tiny import Model

folder = Path(sys.argv[1])
SCALES = {"k": np.float32([0.002, 0.5]).reshape(2, 1, 1), "v": np.float32([0.03])}


def through_fp8(x, scale, kind=ml_dtypes.float8_e4m3fn):
    limit = float(ml_dtypes.finfo(kind).max)
    if scale is None:
        scale = np.abs(x).max(-1, keepdims=True) / limit
    return np.clip(x / scale, -limit, limit).astype(kind).astype(np.float64) * scale


def through_q4_0(name, x):
    kind = gguf.GGMLQuantizationType.Q4_0
    return gguf.dequantize(gguf.quantize(np.float32(x), kind), kind)


def check(model, checkpoint, store, *flags):
    flags = "--activations=f32", "--target=reference", *flags
    expected = Oracle(model, store)(TOKENS)
    assert_nmse(run_logits(checkpoint, TOKENS, *flags), expected, LIMIT, str(flags))


model = Model.make("qwen3", num_hidden_layers=1)
plain = model.save(folder / "plain")
for name, storage in {
    "": "f16",
    "f16": "f16",
    "bf16": "bf16",
    "e4m3": "f8_e4m3 scaled",
    "e5m2": "f8_e5m2 scaled",
    "q8_0": "q8_0",
    "q4_0": "q4_0",
}.items():
    command = ["bq-import", plain, "--model", f"--kv-cache={name}"]
    declared = f"!bq.cache<2, keys = 32 x {storage}, values = 32 x {storage}>"
    assert declared in subprocess.check_output(command, text=True), name
check(model, plain, lambda name, x: through_fp8(x, None), "--kv-cache=e4m3")
check(model, plain, through_q4_0, "--kv-cache=q4_0")

# The first head's keys saturate.
scheme = {"type": "float", "num_bits": 8, "strategy": "attn_head", "dynamic": False}
model.config["quantization_config"] = {
    "quant_method": "compressed-tensors",
    "format": "dense",
    "config_groups": {},
    "kv_cache_scheme": scheme,
}
for name, scales in SCALES.items():
    model.tensors[f"model.layers.0.self_attn.{name}_scale"] = scales
check(
    model,
    model.save(folder / "calibrated"),
    lambda name, x: through_fp8(x, SCALES[name[-1]].reshape(-1, 1)),
)
