"""Makes GGUF weights, and decodes them with the gguf package as the oracle."""

import functools
from dataclasses import dataclass

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type
from other_types import OTHER_TYPES, WIDE_TYPES

# Every built-in format that has a GGUF type. Adding one here tests it.
FORMATS = [
    *(Type.Q4_0, Type.Q4_1, Type.Q5_0, Type.Q5_1, Type.Q8_0),
    *(Type.Q2_K, Type.Q3_K, Type.Q4_K, Type.Q5_K, Type.Q6_K),
    *(Type.IQ1_S, Type.IQ1_M, Type.IQ2_XXS, Type.IQ2_XS, Type.IQ2_S),
    *(Type.IQ3_XXS, Type.IQ3_S, Type.IQ4_NL, Type.IQ4_XS),
    *(Type.TQ1_0, Type.TQ2_0, Type.MXFP4, Type.NVFP4),
    *(Type.F32, Type.F16, Type.BF16),
    *OTHER_TYPES,
]

# The package's writer needs these. It has the size of Q8_1 wrong.
gguf.GGML_QUANT_SIZES.update({kind: row[:2] for kind, row in OTHER_TYPES.items()})


def block_elements(kind):
    return gguf.GGML_QUANT_SIZES[kind][0]


def decode(data, kind):
    with np.errstate(all="ignore"):
        if kind not in OTHER_TYPES:
            return gguf.dequantize(data, kind)
        _, size, decode_blocks = OTHER_TYPES[kind]
        values = decode_blocks(data.reshape(-1, size))
        return values.astype(np.float32).reshape(len(data), -1)


@dataclass
class Weight:
    name: str
    kind: Type
    data: np.ndarray  # One row of bytes for each row of the matrix.

    @functools.cached_property
    def values(self):
        return decode(self.data, self.kind)


def quantized(name, kind, values):
    """Raises NotImplementedError for a type that gguf cannot encode."""
    data = gguf.quantize(np.asarray(values, np.float32), kind)
    return Weight(name, kind, data.view(np.uint8))


def random_blocks(name, kind, shape, rng, accept):
    """Random bytes, of the blocks whose largest magnitude passes `accept`."""
    elements, size = gguf.GGML_QUANT_SIZES[kind]
    count = shape[0] * shape[1] // elements
    blocks = np.empty((0, size), np.uint8)
    while len(blocks) < count:
        drawn = rng.integers(0, 256, (max(count, 256), size), np.uint8)
        largest = np.abs(decode(drawn, kind)).max(axis=1)
        blocks = np.concatenate([blocks, drawn[accept(largest)]])
    return Weight(name, kind, blocks[:count].reshape(shape[0], -1))


def any_finite(name, kind, shape, rng):
    """Scales of every size and sign, subnormal ones included."""
    return random_blocks(name, kind, shape, rng, np.isfinite)


def moderate(name, kind, shape, rng):
    """Blocks of similar size, so that each one counts in a product."""
    if kind in WIDE_TYPES:
        values = rng.normal(0, 1000, shape).astype(WIDE_TYPES[kind])
        return Weight(name, kind, values.view(np.uint8))
    return random_blocks(name, kind, shape, rng, lambda x: (x >= 8) & (x <= 256))


def write_gguf(path, weights, configure=None, **options):
    writer = gguf.GGUFWriter(path, "unheard-of", **options)
    if configure:
        configure(writer)
    for weight in weights:
        writer.add_tensor(weight.name, weight.data, raw_dtype=weight.kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def read_gguf(path):
    for tensor in gguf.GGUFReader(path).tensors:
        rows = tensor.n_elements // int(tensor.shape[0])
        data = np.asarray(tensor.data).view(np.uint8).reshape(rows, -1)
        yield Weight(tensor.name, tensor.tensor_type, data)
