"""What every kernel must do, whatever its format, shape and target."""

import numpy as np
from contract import (
    assert_product,
    assert_rounded_product,
    assert_same_bits,
    gaussian,
)

BATCHES = [*range(14), 33, 100]
LARGEST_BATCH = 300
THREADS = [2, 3]


def check_dequantize(kernels, weight):
    for threads in [1, *THREADS]:
        values = kernels.dequantize(weight, threads)
        assert_same_bits(values, weight.values, f"dequantize {weight.name}")


def check_matmul(kernels, weight, precision, rng):
    """Checks one batch's error. On a CPU, no row depends on batch or threads."""
    w = weight.values
    x = gaussian(rng, LARGEST_BATCH, w.shape[1])
    y = kernels.matmul(weight, x)
    check = assert_product if len(w) >= 16 else assert_rounded_product
    check(y, x, w, precision, weight.name)

    runs = [(m, 1) for m in BATCHES]
    if not kernels.is_gpu:
        runs += [(m, threads) for m in [1, 13, LARGEST_BATCH] for threads in THREADS]
    for m, threads in runs:
        start = rng.integers(LARGEST_BATCH - m + 1)
        part = kernels.matmul(weight, x[start : start + m], threads)
        what = f"{weight.name} with M = {m} on {threads} threads"
        if not kernels.is_gpu:
            assert_same_bits(part, y[start : start + m], what)
        elif m:
            assert_rounded_product(part, x[start : start + m], w, precision, what)


def check_outliers(kernels, weight, precision, rng):
    columns = weight.values.shape[1]
    x = gaussian(rng, 16, columns)
    cases = {
        "spikes": np.where(rng.random(x.shape) < 0.02, x * 1e4, x),
        "huge values": x * 1e28,
        "tiny values": x * 1e-25,
        "the largest codes": np.sign(x),
        "one sign": -np.abs(x) - 100,
        "ties": np.where(np.arange(columns) % 32, np.rint(x * 20) + 0.5, 127),
        "an all-zero block": np.where(np.arange(columns) < 32, 0, x),
    }
    for name, case in cases.items():
        operand = case.astype(np.float32)
        y = kernels.matmul(weight, operand)
        what = f"{weight.name} with {name}"
        assert_rounded_product(y, operand, weight.values, precision, what)
    assert (kernels.matmul(weight, x * 0) == 0).all(), weight.name
    subnormal = kernels.matmul(weight, x * np.float32(1e-41))
    assert (np.abs(subnormal) < 1e-33).all(), weight.name


def check_non_finite(kernels, weight, precision, rng):
    """A NaN or an infinity shows in all of its own row, and in no other."""
    columns = weight.values.shape[1]
    clean = gaussian(rng, 9, columns)
    x = clean.copy()
    x[1, 0] = x[2, -1] = np.nan
    x.view(np.uint32)[4, columns // 2] = 0x7F800001  # Truncates to infinity.
    x.view(np.uint32)[5, 1] = 0xFFFFFFFF  # Carries into the sign if rounded.
    x[7, 2], x[8, -1] = np.inf, -np.inf
    y = kernels.matmul(weight, x)
    assert np.isnan(y[[1, 2, 4, 5]]).all(), weight.name
    assert not np.isfinite(y[7:]).any(), weight.name
    assert precision != "int8" or np.isnan(y[7:]).all(), weight.name
    assert_same_bits(y[::3], kernels.matmul(weight, clean)[::3], weight.name)
