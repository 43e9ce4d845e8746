"""The numerical contract, as assertions against float64."""

import ml_dtypes
import numpy as np

PRECISIONS = ["int8", "bf16", "f32"]
NMSE_LIMIT = {"int8": 5e-5, "bf16": 2e-5, "f32": 1e-10}
ROUNDED_LIMIT = 1e-10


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


def get_nmse(actual, expected):
    return np.sum((actual - expected) ** 2) / np.sum(expected**2)


def assert_nmse(actual, expected, limit, what):
    nmse = get_nmse(actual, expected)
    assert nmse <= limit, f"{what}: NMSE is {nmse:.3g}, and the limit is {limit}"


def product_nmse(y, x, w):
    return get_nmse(y, x.astype(np.float64) @ w.astype(np.float64).T)


def assert_rounded_product(y, x, w, precision, what):
    """Holds for any finite activations and any shape."""
    x = round_activations(x, precision)
    nmse = product_nmse(y, x, w)
    if precision == "bf16":  # The weights may round too.
        nmse = min(nmse, product_nmse(y, x, round_activations(w, "bf16")))
    assert nmse <= ROUNDED_LIMIT, f"{what}: NMSE is {nmse:.3g} after rounding"


def assert_product(y, x, w, precision, what):
    """The whole promise, which is for Gaussian `x` and enough outputs."""
    assert y.size >= 4096 and len(w) >= 16, f"{what}: too few outputs to pool"
    nmse = product_nmse(y, x, w)
    assert nmse <= NMSE_LIMIT[precision], f"{what}: NMSE is {nmse:.3g}"
    assert_rounded_product(y, x, w, precision, what)


def gaussian(rng, *shape):
    return rng.standard_normal(shape, np.float32)
