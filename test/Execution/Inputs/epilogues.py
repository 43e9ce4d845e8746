"""Usage: epilogues.py TARGET. Runs elementwise ops after matmuls."""

import sys
from pathlib import Path

import numpy as np
from contract import assert_rounded_product, gaussian
from gguf import GGMLQuantizationType as Type
from ml_dtypes import bfloat16
from module import Module, Rows, assert_identical
from weights import quantized

N, K = 37, 64
rng = np.random.default_rng(0)
gate, up = (quantized("w", Type.Q4_0, gaussian(rng, N, K) / 8) for _ in range(2))
bias = gaussian(rng, N)


def multiply(module, weight, x):
    """A row's sum never depends on its kernel, so results can be compared exactly."""
    y = module("plain", weight.data, Rows(x), shape=(len(x), N))
    if len(x):
        assert_rounded_product(y, x, weight.values, "f32", "plain")
    return y


def check_layer(module, x):
    residual = gaussian(rng, len(x), N)
    inputs = [gate.data, up.data, Rows(x), bias, Rows(residual)]
    h = module("layer", *inputs, shape=residual.shape, dtype=np.float16)
    g = (multiply(module, gate, x) + bias).astype(np.float64)
    gated = g / (1 + np.exp(-g)) * multiply(module, up, x)
    # Half an ulp of f16, and a few of f32 for what comes before the sum.
    exact = gated + residual
    limit = np.spacing(np.abs(h)).astype(np.float64) / 2
    limit += 2.0**-21 * (np.abs(gated) + np.abs(residual))
    assert (np.abs(h - exact) <= limit).all(), f"layer with M = {len(x)}"


def check_routed(module, x):
    experts = rng.integers(2, size=len(x), dtype=np.int32)
    weights, floor = gaussian(rng, len(x)), np.array(-0.5, np.float32)
    half_bias = bias.astype(np.float16)
    other = gaussian(rng, len(x), N).astype(bfloat16)
    inputs = [np.concatenate([gate.data, up.data]), Rows(x), Rows(experts)]
    inputs += [Rows(weights), half_bias, floor, Rows(other)]
    actual = module("routed", *inputs, shape=other.shape, dtype=bfloat16)
    y = np.where(experts[:, None], multiply(module, up, x), multiply(module, gate, x))
    expected = np.maximum(y * weights[:, None] + half_bias, floor) - other
    assert_identical(actual, expected.astype(bfloat16), f"routed with M = {len(x)}")


def check_operands(module, x):
    y, wide = multiply(module, gate, x), gaussian(rng, len(x), 80)
    inputs = [gate.data, Rows(x), Rows(wide), bias, Rows(y), Rows(y)]
    actual = module("operands", *inputs, shape=y.shape)
    assert_identical(actual, np.abs(y + wide[:, 5:79:2] + bias), f"M = {len(x)}")


def check_sizes(module, message):
    """Gives each operand in turn another number of rows than the rest."""
    for usual, odd in [(3, 2), (2, 3), (0, 1), (1, 0)]:
        for position in range(4):
            rows = [odd if index == position else usual for index in range(4)]
            x, wide, *rest = (
                Rows(gaussian(rng, *shape))
                for shape in zip(rows, [K, 80, N, N], strict=True)
            )
            inputs = [gate.data, x, wide, bias, *rest]
            module.assert_refuses(message, "operands", *inputs, shape=(rows[-1], N))


def main(target):
    text = Path(__file__).with_suffix(".mlir").read_text()
    with Module(text, target) as module:
        for m in [0, 1, 4, 5, 6, 13, 311]:
            x = gaussian(rng, m, K)
            check_layer(module, x)
            check_routed(module, x)
            check_operands(module, x)
        is_fused = target != "reference" and not module.is_gpu
        check_sizes(module, "another number of rows" if is_fused else "do not fit")


main(*sys.argv[1:])
