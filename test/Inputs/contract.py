"""The numerical contract, as assertions against float64."""

import ml_dtypes
import numpy as np

PRECISIONS = ["int8", "bf16", "f32"]
NMSE_LIMIT = {"int8": 5e-5, "bf16": 2e-5, "f32": 1e-10}
EXACT_OPERANDS_LIMIT = 1e-10


def round_to_int8(x):
    rounded = np.empty(x.shape)
    for start in range(0, x.shape[1], 32):
        block = x[:, start : start + 32]
        scale = np.abs(block).max(axis=1, keepdims=True) / np.float32(127)
        codes = np.divide(block, scale, out=np.zeros_like(block), where=scale != 0)
        codes = np.clip(np.rint(codes), -127, 127)
        rounded[:, start : start + 32] = codes * scale.astype(np.float64)
    return rounded


def round_activations(x, precision):
    """What bq.round_activations is defined to give for finite `x`."""
    if precision == "int8":
        return round_to_int8(x)
    if precision == "bf16":
        return x.astype(ml_dtypes.bfloat16).astype(np.float64)
    return x.astype(np.float64)


def assert_same_bits(actual, expected, what):
    np.testing.assert_array_equal(
        actual.view(np.uint32), expected.view(np.uint32), what, strict=True
    )


def assert_nmse(actual, expected, limit, what):
    nmse = np.sum((actual - expected) ** 2) / np.sum(expected**2)
    assert nmse <= limit, f"{what}: NMSE is {nmse:.3g}, and the limit is {limit}"


def assert_rounded_product(y, x, w, precision, what):
    """Holds for any finite activations and any shape."""
    limit = EXACT_OPERANDS_LIMIT
    if precision == "bf16" and (round_activations(w, "bf16") != w).any():
        limit = NMSE_LIMIT["bf16"]  # The weights may round too.
    expected = round_activations(x, precision) @ w.astype(np.float64).T
    assert_nmse(y, expected, limit, f"{what}, against rounded activations")


def assert_product(y, x, w, precision, what):
    """The whole promise, which is for Gaussian `x` and enough outputs."""
    assert y.size >= 4096 and len(w) >= 16, f"{what}: too few outputs to pool"
    expected = x.astype(np.float64) @ w.astype(np.float64).T
    assert_nmse(y, expected, NMSE_LIMIT[precision], what)
    assert_rounded_product(y, x, w, precision, what)


def gaussian(rng, *shape):
    return rng.standard_normal(shape, np.float32)
