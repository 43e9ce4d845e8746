"""What caches hold, by ml_dtypes and gguf, and attention over that in float64."""

import functools

import gguf
import ml_dtypes
import numpy as np
from gguf import GGMLQuantizationType as Type

F32 = np.float32
ATTENTION_LIMIT = {"f32": 1e-9, "bf16": 2e-5}
BYTE_FLOATS = {
    "f8_e4m3": ml_dtypes.float8_e4m3fn,
    "f8_e4m3fnuz": ml_dtypes.float8_e4m3fnuz,
    "f8_e5m2": ml_dtypes.float8_e5m2,
}
FLOATS = {"f32": F32, "f16": np.float16, "bf16": ml_dtypes.bfloat16}

# Unlike any built-in format: 6-bit codes that straddle bytes, in blocks of 16.
USER_FORMAT = """#bq.format<elements = 16, bytes = 16,
  d = f32 at 0, q = i6 at 32 + i * 6, value = d * q,
  scale = greatest(abs(x)) / 31, store d = scale,
  store q = roundeven(x * inverse(scale), -31, 31)>"""


def through_byte_float(dtype, x):
    limit = F32(ml_dtypes.finfo(dtype).max)
    return x.clip(-limit, limit).astype(dtype)


def through_high_byte(x):
    return (np.float16(x).view(np.uint16) & 0xFF00 | 0x80).view(np.float16)


def through_gguf(kind, x):
    return gguf.dequantize(gguf.quantize(x, kind), kind)


def through_user_format(x):
    blocks = x.reshape(-1, 16)
    d = np.abs(blocks).max(1, keepdims=True) / F32(31)
    inverse = np.divide(1, d, out=np.zeros_like(d), where=d != 0)
    return (d * np.rint(blocks * inverse)).reshape(x.shape)


# Each gives what is read back, for rows of a multiple of 32 elements.
STORAGES = {
    **{n: functools.partial(through_byte_float, t) for n, t in BYTE_FLOATS.items()},
    "f8_e5m2_truncated": through_high_byte,
    "f16": lambda x: x.astype(np.float16),
    "bf16": lambda x: x.astype(ml_dtypes.bfloat16),
    "q8_0": functools.partial(through_gguf, Type.Q8_0),
    "q4_0": functools.partial(through_gguf, Type.Q4_0),
    "q4_1": functools.partial(through_gguf, Type.Q4_1),
    USER_FORMAT: through_user_format,
}


def store(x, storage, scaled=False):
    """Gives f32 heads as a cache holds them, with any dynamic scale applied."""
    rows = F32(x).reshape(-1, x.shape[-1])
    scale = F32(1)
    if scaled:
        dtype = BYTE_FLOATS.get(storage)
        limit = F32(ml_dtypes.finfo(dtype).max if dtype else 1)
        scale = np.maximum(np.abs(rows).max(1, keepdims=True) / limit, F32(2**-126))
    padded = np.pad(rows / scale, [(0, 0), (0, -x.shape[-1] % 32)])
    decoded = STORAGES[storage](padded) if len(rows) else padded
    return (decoded[:, : x.shape[-1]].astype(F32) * scale).reshape(x.shape)


def per_head(values):
    return np.float64(values).reshape(-1, 1, 1)


def attend(q, k, v, **options):
    """Gives the output and the log-sum-exp of one sequence.

    The options are the clauses of bq.attention.
    """
    get = options.get
    (queries, heads, size), (length, source_heads, _) = q.shape, k.shape
    k = k.transpose(1, 2, 0) * per_head(get("key_scale", 1))
    v = v.transpose(1, 0, 2) * per_head(get("value_scale", 1))
    rows = heads // source_heads * queries
    x = np.float64(q).transpose(1, 0, 2).reshape(source_heads, rows, size) @ k
    x = x.reshape(heads, queries, length) * per_head(get("scale", size**-0.5))

    key = np.arange(length)
    age = np.arange(length - queries, length)[:, None] - key
    if cap := get("softcap"):
        x = cap * np.tanh(x / cap)
    if "bias" in options:
        x = x + np.float64(get("bias")[..., :length])
    x = x - per_head(get("slopes", 0)) * np.abs(age)
    begin, end = get("range", (0, length))
    visible = (begin <= key) & (key < end) & (np.abs(age) < get("window", np.inf))
    if get("causal"):
        visible = visible & (age >= 0)
    if "mask" in options:
        visible = visible & get("mask")[..., :length]
    x = np.where(visible, x, -np.inf)

    sinks = per_head(get("sinks", -np.inf))
    peak = np.maximum(x.max(-1, keepdims=True, initial=-np.inf), sinks)
    peak[peak == -np.inf] = 0
    weights = np.exp(x - peak)
    total = weights.sum(-1, keepdims=True) + np.exp(sinks - peak)
    weights /= np.where(total == 0, 1, total)
    output = weights.reshape(source_heads, rows, length) @ v
    with np.errstate(divide="ignore"):
        log_sum_exp = (peak + np.log(total))[..., 0].T
    return output.reshape(heads, queries, v.shape[-1]).transpose(1, 0, 2), log_sum_exp
