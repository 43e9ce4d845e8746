"""Usage: other_formats.py TARGET. Decodes the formats that GGUF has no id for."""

import sys

import ml_dtypes
import numpy as np
from module import FLOATS, Module, assert_identical

# bitsandbytes' table.
NF4 = np.float32(
    [
        *(-1.0, -0.6961928009986877, -0.5250730514526367, -0.39491748809814453),
        *(-0.28444138169288635, -0.18477343022823334, -0.09105003625154495, 0.0),
        *(0.07958029955625534, 0.16093020141124725, 0.24611230194568634),
        *(0.33791524171829224, 0.44070982933044434, 0.5626170039176941),
        *(0.7229568362236023, 1.0),
    ]
)


def half(blocks, offset):
    return blocks[:, offset : offset + 2].view(np.float16).astype(np.float32)


def nibbles(blocks):
    """Byte j of the last 32 holds elements j and j + 32."""
    return np.hstack([blocks[:, -32:] & 15, blocks[:, -32:] >> 4]).astype(np.float32)


def nf4(blocks):
    codes = np.dstack([blocks[:, 4:] >> 4, blocks[:, 4:] & 15]).reshape(-1, 64)
    return blocks[:, :4].view(np.float32) * NF4[codes]


# The bytes in a block of 64, and a decoder of one block per row.
BLOCKS = {
    "sym_int4": (34, lambda blocks: half(blocks, 0) * (nibbles(blocks) - 8)),
    "asym_int4": (36, lambda b: half(b, 0) * nibbles(b) + half(b, 2)),
    "sym_int8": (66, lambda blocks: half(blocks, 0) * blocks[:, 2:].view(np.int8)),
    "nf4": (36, nf4),
}
BYTE_FLOATS = {
    "f8_e4m3": ml_dtypes.float8_e4m3fn,
    "f8_e4m3fnuz": ml_dtypes.float8_e4m3fnuz,
    "f8_e5m2": ml_dtypes.float8_e5m2,
}
ROWS, COLUMNS = 19, 256


def get_cases(rng):
    """Yields a format, the type to decode to, the bytes and their values."""
    for name, (size, decode) in BLOCKS.items():
        blocks = rng.integers(0, 256, (ROWS * COLUMNS // 64, size), np.uint8)
        yield name, "f32", blocks, decode(blocks)
    codes = np.uint8([rng.permutation(256) for _ in range(ROWS)])
    for name, dtype in BYTE_FLOATS.items():
        yield name, "f32", codes, codes.view(dtype)
    middles = codes.astype(np.uint16) << 8 | 0x80
    yield "f8_e5m2_truncated", "f32", codes, middles.view(np.float16)

    # Narrowing: every exponent, and values at and beside both types' ties.
    bits = rng.integers(0, 1 << 32, (ROWS, COLUMNS), np.uint32)
    for row, (tie, delta) in enumerate(np.ndindex(2, 3)):
        bit = [0x1000, 0x8000][tie]
        bits[row] = bits[row] // (2 * bit) * (2 * bit) + (bit + delta - 1)
    bits[-1, :6] = [0, 1 << 31, 0x7F800000, 0x7F800001, 0xFFFFFFFF, 0x7F7FFFFF]
    for element in ["f16", "bf16"]:
        yield "f32", element, bits, bits.view(np.float32)


def get_function(name, element):
    w = f"!bq.tensor<{ROWS}x{COLUMNS}, {name}>"
    values = f"tensor<{ROWS}x{COLUMNS}x{element}>"
    return f"""
func.func @{name}_{element}(%w: {w}) -> {values} {{
  %v = bq.dequantize %w : {w} -> {values}
  return %v : {values}
}}"""


def main(target):
    np.seterr(all="ignore")
    cases = list(get_cases(np.random.default_rng(0)))
    with Module("".join(get_function(*case[:2]) for case in cases), target) as module:
        for name, element, data, values in cases:
            function, dtype = f"{name}_{element}", FLOATS[element]
            expected = values.astype(dtype).reshape(ROWS, COLUMNS)
            actual = module(function, data, shape=expected.shape, dtype=dtype)
            assert_identical(actual, expected, function)


main(*sys.argv[1:])
