"""What each encoder must write, and the inputs that tell encoders apart."""

import functools

import gguf
import ml_dtypes
import numpy as np
from gguf import GGMLQuantizationType as Type

F32 = np.float32


def join(*fields):
    return np.hstack([np.ascontiguousarray(f).view(np.uint8) for f in fields])


def pack(codes, width):
    """The first code takes a byte's lowest bits."""
    groups = codes.astype(np.uint8).reshape(len(codes), -1, 8 // width)
    return (groups << np.arange(0, 8, width, dtype=np.uint8)).sum(-1, np.uint8)


def nibbles(codes):
    low, high = np.hsplit(codes.astype(np.uint8), 2)
    return low | high << 4


def top(x):
    return np.abs(x).max(1, keepdims=True)


def scaled(x, d):
    return x * np.where(d == 0, F32(0), 1 / d)


def whole(x):
    """Truncates as C does on x86, where what is not finite leaves zero bytes."""
    return np.where(np.isfinite(x), np.trunc(x), 0).astype(np.int32)


def round_away(x):
    return whole(x.astype(np.float64) + np.copysign(0.5, x))


def extreme(x):
    return np.take_along_axis(x, np.abs(x).argmax(1)[:, None], 1) + F32(0)


def least(x):
    """The first, which decides the sign of a zero."""
    return np.take_along_axis(x, x.argmin(1)[:, None], 1)


def from_gguf(kind, x):
    data = gguf.quantize(x, kind).view(np.uint8).copy()
    # The package differs from ggml's C in the sign of a zero, and C is right.
    if kind in (Type.Q4_0, Type.Q5_0):
        data[top(x)[:, 0] == 0, 1] = 0x80
    if kind in (Type.Q4_1, Type.Q5_1):
        data[top(x)[:, 0] == 0, 1] = 0
        data[:, 2:4] = join(least(x).astype(np.float16))
    return data


def mxfp4(x):
    """The package's `log2` rounds up just below a power of two. Ours is exact."""
    exponent = np.frexp(top(x))[1] - 1
    e = np.where(top(x) == 0, 0, exponent + 125).astype(np.uint8)
    codes = np.array([0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12], F32)
    d = np.ldexp(F32(1), e.astype(np.int32) - 128)
    errors = np.abs(codes * d[..., None] - x[..., None])
    data = join(e, nibbles(errors.argmin(-1)))
    agrees = np.floor(np.log2(top(x)))[:, 0] == exponent[:, 0]
    data[agrees] = gguf.quantize(x[agrees], Type.MXFP4)
    return data


def q8(x, with_sum=False):
    d = top(x) / F32(127)
    q = round_away(scaled(x, d))
    total = [(q.sum(1, keepdims=True).astype(F32) * d).astype(np.float16)]
    return join(d.astype(np.float16), *total * with_sum, q.astype(np.int8))


def q1_0(x):
    d = np.abs(x).cumsum(1, F32)[:, -1:] / F32(128)
    return join(d.astype(np.float16), pack(x >= 0, 1))


def q2_0(x):
    ratio = scaled(x, top(x))
    q = np.where(np.isfinite(ratio), round_away(ratio) + 1, 0)
    return join(top(x).astype(np.float16), pack(q, 2))


def sym_int4(x):
    d = extreme(x) / F32(-8)
    q = whole(scaled(x, d) + F32(8.5))
    return join(d.astype(np.float16), nibbles(np.minimum(q, 15)))


def asym_int4(x):
    m = least(x)
    d = (-least(-x) - m) / F32(15)
    q = whole(scaled(x - m, d) + F32(0.5))
    return join(d.astype(np.float16), m.astype(np.float16), nibbles(np.minimum(q, 15)))


# fmt: off
NF4 = np.array([
    -1.0, -0.6961928009986877, -0.5250730514526367, -0.39491748809814453,
    -0.28444138169288635, -0.18477343022823334, -0.09105003625154495, 0.0,
    0.07958029955625534, 0.16093020141124725, 0.24611230194568634, 0.33791524171829224,
    0.44070982933044434, 0.5626170039176941, 0.7229568362236023, 1.0,
])
# fmt: on


def nf4(x):
    ratio = np.where(top(x) == 0, 0, x / top(x))
    q = np.abs(ratio[..., None] - NF4).argmin(-1).astype(np.uint8)
    return join(top(x), q[:, ::2] << 4 | q[:, 1::2])


def f16(x):
    return join(np.where(np.isnan(x), np.copysign(F32("nan"), x), x).astype(np.float16))


def fp8(dtype, x):
    largest = F32(ml_dtypes.finfo(dtype).max)
    x = np.where(np.isnan(x), F32("nan"), x.clip(-largest, largest))
    return join(x.astype(dtype))


# A user's format, with scales per 3 elements and fields that straddle words.
CUSTOM = """#bq.format<elements = 6, bytes = 11,
  d = f32 at 3 + i floordiv 3 * 32, q = i3 at 67 + i * 3, value = d * q,
  codes = [4.0, -1.0, 0.1],
  store d = max(greatest(abs(x) per i floordiv 3), 1),
  store q = roundeven(x / d * 3.5, -4, 3),
  store u2 at 0 = nearest(codes, extreme(x))>"""


def custom(x):
    d = np.maximum(top(x.reshape(-1, 3)), 1).reshape(-1, 2)
    q = np.rint(x / d.repeat(3, 1) * F32(3.5)).clip(-4, 3).astype(np.uint8)
    codes = np.array([4, -1, 0.1], F32).astype(np.float64)
    index = np.abs(extreme(x).clip(-9, 9) - codes).argmin(1)[:, None]

    def bits(data):
        return np.unpackbits(data, axis=-1, bitorder="little")

    fields = [bits(index.astype(np.uint8))[:, :3], bits(join(d))]
    fields.append(bits(q[..., None])[..., :3].reshape(len(x), -1))
    return np.packbits(np.hstack(fields), axis=1, bitorder="little")


# A format's name, the elements in its block, and a function of rows of blocks.
ENCODERS = {
    **{
        kind.name.lower(): (
            gguf.GGML_QUANT_SIZES[kind][0],
            functools.partial(from_gguf, kind),
        )
        for kind in map(
            Type.__getitem__,
            ["Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "TQ1_0", "TQ2_0", "BF16", "F32"],
        )
    },
    "mxfp4": (32, mxfp4),
    "q8_1": (32, functools.partial(q8, with_sum=True)),
    "q1_0": (128, q1_0),
    "q2_0": (64, q2_0),
    "sym_int4": (64, sym_int4),
    "asym_int4": (64, asym_int4),
    "sym_int8": (64, q8),
    "nf4": (64, nf4),
    "f16": (1, f16),
    "f8_e4m3": (1, functools.partial(fp8, ml_dtypes.float8_e4m3fn)),
    "f8_e4m3fnuz": (1, functools.partial(fp8, ml_dtypes.float8_e4m3fnuz)),
    "f8_e5m2": (1, functools.partial(fp8, ml_dtypes.float8_e5m2)),
    "f8_e5m2_truncated": (1, lambda x: f16(x)[:, 1:]),
    CUSTOM: (6, custom),
}


def hard_blocks(elements, rng):
    """Rows of one block each. There is never a whole number of vectors of them."""
    if elements == 1:
        # Every tie of every narrower float, its neighbours, infinities and NaNs.
        ties = np.arange(1 << 20, dtype=np.uint32) << 12
        return np.concatenate([ties - 1, ties, ties + 1, ties[:5]]).view(F32)[:, None]

    def gaussian(rows=300):
        return rng.standard_normal((rows, elements)).astype(F32)

    powers = np.ldexp(F32(1), np.arange(-149, 126))[:, None].repeat(3, 0)
    unit = gaussian(len(powers))
    unit /= top(unit)
    cases = [gaussian(), unit * powers, unit * np.nextafter(powers, F32(0))]
    cases += [gaussian(len(powers)).clip(-3, 3) * powers, np.abs(gaussian()) + 9]
    # Scales of one put values on ties, and give extremes of both signs.
    for low, high in [
        (-1, 1),
        (-6, 6),
        (-8, 8),
        (-16, 16),
        (-127, 127),
        (0, 15),
        (0, 31),
    ]:
        ties = rng.integers(4 * low, 4 * high + 1, (50, elements)).astype(F32) / 4
        near = np.nextafter(ties, gaussian(50) * 999)
        for x in ties, near.clip(low, high):
            x[:, :2] = low, high
            cases.append(rng.permuted(x, axis=1))
    zeros = gaussian(41) * 0
    cases += [
        zeros,
        np.where(gaussian(41) > 0, zeros, 1),
        np.abs(zeros[:1]),
        -np.abs(zeros[:2]),
    ]
    cases.append(np.where(gaussian(4) > 0, 3e38, -3e38))
    return np.vstack(cases).astype(F32)
