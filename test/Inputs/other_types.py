"""The GGUF types that the gguf package cannot decode, as ggml defines them."""

import enum

import ml_dtypes
import numpy as np
from gguf import GGMLQuantizationType as Type


class NewType(enum.IntEnum):
    """Newer than the package."""

    Q2_0 = 42
    F8_E4M3 = 43


# Random bytes would hardly ever make a small number of one of these.
WIDE_TYPES = {
    Type.I16: np.int16,
    Type.I32: np.int32,
    Type.I64: np.int64,
    Type.F64: np.float64,
}


def plain(dtype):
    return 1, np.dtype(dtype).itemsize, lambda blocks: blocks.view(dtype)


def half_scale(blocks):
    return blocks[:, :2].view(np.float16).astype(np.float32)


def code_bits(blocks):
    return np.unpackbits(blocks[:, 2:], axis=1, bitorder="little").view(np.int8)


def q1_0(blocks):
    return np.where(code_bits(blocks), half_scale(blocks), -half_scale(blocks))


def q2_0(blocks):
    bits = code_bits(blocks)
    return (bits[:, ::2] + 2 * bits[:, 1::2] - 1) * half_scale(blocks)


def q8_1(blocks):
    return half_scale(blocks) * blocks[:, 4:].view(np.int8)


def q8_k(blocks):
    return blocks[:, :4].view(np.float32) * blocks[:, 4:260].view(np.int8)


# The elements and bytes of a block, and a decoder of one block per row.
OTHER_TYPES = {
    Type.Q1_0: (128, 18, q1_0),
    NewType.Q2_0: (64, 18, q2_0),
    Type.Q8_1: (32, 36, q8_1),
    Type.Q8_K: (256, 292, q8_k),
    NewType.F8_E4M3: plain(ml_dtypes.float8_e4m3fn),
    Type.I8: plain(np.int8),
    **{kind: plain(dtype) for kind, dtype in WIDE_TYPES.items()},
}
