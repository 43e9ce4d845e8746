"""bitsandbytes NF4, whose blocks run through the flattened matrix."""

import json
import math

import numpy as np
from expected import Weight

from . import checkpoint as c

# fmt: off
NF4 = np.float32([
    -1.0, -0.6961928009986877, -0.5250730514526367, -0.39491748809814453,
    -0.28444138169288635, -0.18477343022823334, -0.09105003625154495, 0.0,
    0.07958029955625534, 0.16093020141124725, 0.24611230194568634,
    0.33791524171829224, 0.44070982933044434, 0.5626170039176941,
    0.7229568362236023, 1.0,
])
# fmt: on


def nest(count):
    """Doubly quantized scales: their tensors, their state and their values."""
    table = np.sort(c.rng.uniform(-1, 1, 256)).astype(np.float32)
    indices, outer = c.random_codes(8, count), c.random_scales(-(-count // 256))
    offset = np.float32(0.04)
    tensors = {
        ".weight.absmax": indices.astype(np.uint8),
        ".weight.nested_absmax": outer,
        ".weight.nested_quant_map": table,
    }
    state = {"nested_blocksize": 256, "nested_dtype": "float32"}
    state["nested_offset"] = float(offset)
    return tensors, state, table[indices] * outer.repeat(256)[:count] + offset


def nf4(shape, nested=False, storage=np.uint8):
    size = math.prod(shape)
    codes, scales = c.random_codes(4, size), c.random_scales(-(-size // 64))
    tensors, state = {".weight.absmax": scales}, {}
    if nested:
        tensors, state, scales = nest(len(scales))
    state |= {"quant_type": "nf4", "blocksize": 64, "dtype": "bfloat16", "shape": shape}
    text = np.frombuffer(json.dumps(state).encode(), np.uint8)
    tensors |= {
        ".weight": np.uint8(codes[::2] << 4 | codes[1::2]).view(storage)[:, None],
        ".weight.quant_map": NF4,
        ".weight.quant_state.bitsandbytes__nf4": text,
    }
    values = (NF4[codes] * scales.repeat(64)[:size]).reshape(shape)
    return c.Layer(tensors, Weight(values, "f32"), state)


def make():
    config = {"quant_method": "bitsandbytes", "load_in_4bit": True}
    config |= {"bnb_4bit_quant_type": "nf4", "bnb_4bit_use_double_quant": False}
    # Blocks cross the rows of the second, and its last block is short.
    layers = [nf4(c.SHAPE, storage=c.BF16), nf4((35, 80))]
    yield c.Checkpoint("plain", layers, config)
    layers = [nf4((72, 320), nested=True), nf4((200, 96), nested=True)]
    yield c.Checkpoint("nested", layers, config | {"bnb_4bit_use_double_quant": True})
