# RUN: %python %s
"""Compiles modules with `quant` ops, and checks them against numpy and upstream."""

import subprocess

import numpy as np
from contract import assert_rounded_product, assert_same_bits, gaussian
from library import Machine

K, N = 64, 6
rng = np.random.default_rng(0)
machine = Machine()

WEIGHTS = """
func.func @values_{name}() -> tensor<{K}x{N}x{element}> {{
  {body}
  return %w : tensor<{K}x{N}x{element}>
}}"""
PRODUCT = """
func.func @product_{name}(%x: tensor<?x{K}x{element}>, %y: tensor<?x{N}xf32>)
    -> tensor<?x{N}xf32> {{
  {body}
  %0 = linalg.matmul ins(%x, %w : tensor<?x{K}x{element}>, tensor<{K}x{N}x{element}>)
      outs(%y : tensor<?x{N}xf32>) -> tensor<?x{N}xf32>
  return %0 : tensor<?x{N}xf32>
}}"""
OTHERS = """
!a = !quant.uniform<i8<-127:127>:f32, 0.01:-5>
!wide = !quant.uniform<i16:f32, 0.25:7>
func.func @round(%x: tensor<?x3x8xf32>) -> tensor<?x3x8xf32> {
  %q = quant.qcast %x : tensor<?x3x8xf32> to tensor<?x3x8x!a>
  %r = quant.dcast %q : tensor<?x3x8x!a> to tensor<?x3x8xf32>
  return %r : tensor<?x3x8xf32>
}
func.func @wide(%q: tensor<?x!wide>) -> tensor<?xf32> {
  %r = quant.dcast %q : tensor<?x!wide> to tensor<?xf32>
  return %r : tensor<?xf32>
}
func.func @argument(%q: tensor<4x8x!a>) -> tensor<4x8xf32> {
  %r = quant.dcast %q : tensor<4x8x!a> to tensor<4x8xf32>
  return %r : tensor<4x8xf32>
}"""


class Weight:
    """A K x N matrix whose parameters cover blocks of the given shape."""

    def __init__(self, storage, block, element="f32", from_floats=False):
        bits, dtype = int(storage[1:]), np.dtype("float" + element[1:])
        low = -(2 ** (bits - 1)) if storage[0] == "i" else 0
        grid = K // block[0], N // block[1]
        scales = rng.uniform(0.01, 1, grid).astype(dtype)
        zeros = rng.integers(low, low + 2**bits, grid)
        s, z = (a.repeat(block[0], 0).repeat(block[1], 1) for a in (scales, zeros))

        spell = np.vectorize(lambda scale, zero: f"{float(scale):.17e}:{zero}")
        pairs = [", ".join(row) for row in spell(scales, zeros)]
        if grid == (1, 1):
            parameters = f", {pairs[0]}"
        elif block in [(1, N), (K, 1)]:
            parameters = f":{block.index(1)}, {{{', '.join(pairs)}}}"
        else:
            rows = "}, {".join(pairs)
            parameters = f":{{0:{block[0]}, 1:{block[1]}}}, {{{{{rows}}}}}"
        kind = f"tensor<{K}x{N}x!quant.uniform<{storage}:{element}{parameters}>>"

        if from_floats:
            data, cast, source = gaussian(rng, K, N) * 3, "qcast", element
            codes = np.clip(np.rint(data / s + dtype.type(z)), low, low + 2**bits - 1)
        else:
            data = codes = rng.integers(low, low + 2**bits, (K, N))
            cast, source = "scast", f"i{bits}"
        source = f"tensor<{K}x{N}x{source}>"
        self.body = f"""%c = arith.constant dense<{data.tolist()}> : {source}
          %q = quant.{cast} %c : {source} to {kind}
          %w = quant.dcast %q : {kind} to tensor<{K}x{N}x{element}>"""
        self.element = element
        self.values = (codes.astype(dtype) - z.astype(dtype)) * s

    def format(self, template, name):
        return template.format(name=name, K=K, N=N, **vars(self))


def optimize(text, *flags):
    return subprocess.check_output(["bq-opt", *flags], input=text, text=True)


def check_values(library, weights):
    for i, weight in enumerate(weights):
        values = getattr(library, f"values_{i}")()
        assert_same_bits(values, weight.values, f"weight {i}")


stored = [
    Weight("i8", (K, N)),
    Weight("u8", (K, 1)),
    Weight("i3", (1, N)),
    Weight("u4", (32, 1)),
    Weight("u2", (16, 2)),
    Weight("i5", (32, 3), "f16"),
]
weights = [*stored, Weight("i4", (32, 1), from_floats=True)]
values = [weight.format(WEIGHTS, i) for i, weight in enumerate(weights)]
with machine.load(optimize("".join(values[:-1]), "--lower-quant-ops")) as library:
    check_values(library, stored)

multiplied = [i for i, weight in enumerate(weights) if weight.element == "f32"]
products = "".join(weights[i].format(PRODUCT, i) for i in multiplied)
raised = optimize(products, "--convert-quant-to-bq", "--bq-raise-matmul")
assert raised.count("bq.matmul") == len(multiplied)

# A kernel takes seconds to compile, so only these two run.
multiplied = 1, 3
products = "".join(weights[i].format(PRODUCT, i) for i in multiplied)
with machine.load(OTHERS + "".join(values) + products) as library:
    check_values(library, weights)
    x = gaussian(rng, 9, K)
    for i in multiplied:
        y = getattr(library, f"product_{i}")(x, np.zeros((9, N)))
        assert_rounded_product(y, x, weights[i].values.T, "f32", f"product {i}")

    x, scale = gaussian(rng, 5, 3, 8), np.float32(0.01)
    codes = np.clip(np.rint(x / scale - 5), -127, 127)
    assert_same_bits(library.round(x), (codes + 5) * scale, "round")
    assert_same_bits(library.argument(codes[:4, 0]), (codes[:4, 0] + 5) * scale, "i8")
    assert_same_bits(library.wide([-993, 7, 8]), np.float32([-250, 0, 0.25]), "i16")
