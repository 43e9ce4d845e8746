"""The model of torch-mlir/export.py, as a checkpoint and in numpy."""

import numpy as np
from contract import gaussian, round_activations
from gguf import GGMLQuantizationType as Type
from weights import quantized, write_gguf

rng = np.random.default_rng(0)
up = quantized("blk.0.ffn_up.weight", Type.Q4_0, gaussian(rng, 32, 32))
bias = quantized("blk.0.ffn_up.bias", Type.F32, gaussian(rng, 1, 32))
down = quantized("blk.0.ffn_down.weight", Type.Q8_0, gaussian(rng, 16, 32))


def write_checkpoint():
    write_gguf("model.gguf", [up, bias, down])


def mlp(x, b=bias.values[0], precision="f32"):
    hidden = np.maximum(round_activations(x, precision) @ up.values.T + b, 0)
    return round_activations(np.float32(hidden), precision) @ down.values.T
