"""Usage: linalg_ops.py TARGET. Runs upstream ops in kernels, and between them."""

import math
import sys

import numpy as np
from contract import assert_same_bits, gaussian
from library import Machine
from ml_dtypes import bfloat16
from numpy.testing import assert_allclose, assert_array_equal

rng = np.random.default_rng(0)
V, M, THREE = "tensor<?xf32>", "tensor<?x?xf32>", "tensor<3xf32>"
ANGLES = np.float32(gaussian(rng, 999) * 10.0 ** rng.integers(-3, 30, 999))
SMALL, POSITIVE = 4 * gaussian(rng, 999), np.exp(20 * gaussian(rng, 999).clip(-4, 4))
# The oracle, its inputs, and the absolute error that is allowed beside a relative one.
FUNCTIONS = {
    "sin": (np.sin, ANGLES, 4e-7),
    "cos": (np.cos, ANGLES, 4e-7),
    "exp": (np.exp, SMALL, 0),
    "tanh": (np.tanh, SMALL, 0),
    "erf": (np.vectorize(math.erf), SMALL, 0),
    "log": (np.log, POSITIVE, 0),
    "rsqrt": (lambda x: x**-0.5, POSITIVE, 0),
}
TEXT = "".join(
    f"""func.func @{name}(%x: {V}) -> {V} {{
  %y = math.{name} %x : {V}
  return %y : {V}
}}"""
    for name in FUNCTIONS
)
TEXT += f"""
func.func @divide(%x: {V}, %y: {V}) -> {V} {{
  %z = arith.divf %x, %y : {V}
  return %z : {V}
}}
func.func @halves(%x: tensor<?xbf16>) -> tensor<?xbf16> {{
  %square = arith.mulf %x, %x : tensor<?xbf16>
  %y = arith.subf %square, %x : tensor<?xbf16>
  return %y : tensor<?xbf16>
}}
func.func @reduce(%x: {M}, %rows: {V}, %columns: {V}) -> ({V}, {V}) {{
  %a = linalg.reduce {{ arith.addf }} ins(%x : {M}) outs(%rows : {V}) dimensions = [1]
  %b = linalg.reduce {{ arith.maximumf }} ins(%x : {M}) outs(%columns : {V}) dimensions = [0]
  return %a, %b : {V}, {V}
}}
func.func @take_turns(%x: {THREE}, %i: index) -> ({THREE}, f32) {{
  %doubled = arith.addf %x, %x : {THREE}
  %one = arith.constant 1 : index
  %element = tensor.extract %doubled[%i] : {THREE}
  %changed = tensor.insert %element into %doubled[%one] : {THREE}
  %y = arith.subf %changed, %x : {THREE}
  return %y, %element : {THREE}, f32
}}
func.func @add_slices_on_host(%x: tensor<2x8xi32>) -> i32 {{
  %y = arith.addi %x, %x : tensor<2x8xi32>
  %a = tensor.extract_slice %y[0, 0][1, 2][1, 1] : tensor<2x8xi32> to tensor<2xi32>
  %b = tensor.extract_slice %y[1, 0][1, 2][1, 1] : tensor<2x8xi32> to tensor<2xi32>
  %sum = arith.addi %a, %b : tensor<2xi32>
  %zero = arith.constant 0 : index
  %first = tensor.extract %sum[%zero] : tensor<2xi32>
  return %first : i32
}}"""

with Machine(*sys.argv[1:]).load(TEXT) as library:
    for name, (oracle, x, bound) in FUNCTIONS.items():
        actual = getattr(library, name)(x)
        assert_allclose(actual, oracle(np.float64(x)), 5e-7, bound, err_msg=name)

    x, y = gaussian(rng, 2, 100000)
    assert_same_bits(library.divide(x, y), x / y, "quotients")
    x = x.astype(bfloat16)
    assert_array_equal(library.halves(x), x * x - x)

    # Small integers sum exactly in any order.
    for shape in (3, 0), (0, 5), (2, 1), (70, 63), (5, 1500):
        x = np.float32(rng.integers(-9, 9, shape))
        sums, peaks = library.reduce(x, np.ones(shape[0]), np.zeros(shape[1]))
        assert_array_equal(sums, x.sum(1) + 1)
        assert_array_equal(peaks, x.max(0, initial=0))

    y, element = library.take_turns([1, 2, 3], 2)
    assert y.tolist() == [1, 4, 3] and element == 6
    assert library.add_slices_on_host(np.arange(1, 17).reshape(2, 8)) == 2 * (1 + 9)
