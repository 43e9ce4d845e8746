"""Usage: loop_nests.py TARGET. Random linalg ops, against NumPy on guarded arrays."""

import sys

import numpy as np
from module import Module, Rows

CHAIN = """
func.func @f{number}(%a: {a}, %b: {b}, %order: {order}) -> {result} {{
  %zero = arith.constant 0 : index
  %start = arith.constant {start} : f32
  %rows = tensor.dim %a, %zero : {a}
  %empty = tensor.empty(%rows) : {a}
  %picked = linalg.generic {{indexing_maps = [{last_map}, {a_identity}],
      iterator_types = {all_parallel}}} ins(%order : {order}) outs(%empty : {a}) {{
  ^bb0(%given: i32, %old: f32):
    {indices}
    %size = arith.constant {size} : index
    %shift = arith.constant {shift} : index
    %moved = arith.addi %i{last}, %shift : index
    %known = arith.remui %moved, %size : index
    %unknown = arith.index_cast %given : i32 to index
    %element = tensor.extract %a[{outer}, %{column}] : {a}
    linalg.yield %element : f32
  }} -> {a}
  %space = tensor.empty(%rows) : {result}
  %filled = linalg.fill ins(%start : f32) outs(%space : {result}) -> {result}
  %result = linalg.generic {{indexing_maps = [{maps}], iterator_types = {iterators}}}
      ins(%picked, %b : {a}, {b}) outs(%filled : {result}) {{
  ^bb0(%x: f32, %y: f32, %soFar: f32):
    %product = arith.mulf %x, %y : f32
    %next = arith.{combiner} %product, %soFar : f32
    linalg.yield %next : f32
  }} -> {result}
  return %result : {result}
}}
"""
RESHAPE = """
func.func @last(%x: tensor<?x6xf32>, %sizes: tensor<2xindex>) -> tensor<1x1x3xf32> {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %rows = tensor.dim %x, %zero : tensor<?x6xf32>
  %outer = tensor.extract %sizes[%zero] : tensor<2xindex>
  %inner = tensor.extract %sizes[%one] : tensor<2xindex>
  %right = tensor.extract_slice %x[0, 3] [%rows, 3] [1, 1]
      : tensor<?x6xf32> to tensor<?x3xf32>
  %split = tensor.expand_shape %right [[0, 1], [2]] output_shape [%outer, %inner, 3]
      : tensor<?x3xf32> into tensor<?x?x3xf32>
  %row = tensor.extract_slice %split[1, 1, 0] [1, 1, 3] [1, 1, 1]
      : tensor<?x?x3xf32> to tensor<1x1x3xf32>
  return %row : tensor<1x1x3xf32>
}
"""
AXES = "tijk"


def get_map(loops, axes):
    return f"affine_map<({', '.join(loops)}) -> ({', '.join(axes)})>"


class Case:
    """Permutes the columns of `a`, and reduces its products with `b`."""

    def __init__(self, rng):
        def pick(axes):
            return "".join(rng.permutation(list(axes))[: rng.integers(len(axes) + 1)])

        self.sizes = dict(zip("ijk", rng.choice([1, 3, 8, 16, 37], 3), strict=True))
        self.a = "t" + "ijk"[: rng.integers(1, 4)]
        self.sizes[self.a[-1]] = rng.choice([3, 16, 40, 300])
        self.b = "".join(sorted(set(pick("ijk")) | {"j"}))
        self.loops = "".join(axis for axis in AXES if axis in self.a + self.b)
        self.result = "t" + pick(self.loops[1:])
        self.is_sum, self.is_known = rng.integers(2, size=2)
        self.shift = rng.integers(20)

    def get_type(self, axes, element="f32"):
        sizes = "".join(f"{self.sizes.get(axis, '?')}x" for axis in axes)
        return f"tensor<{sizes}{element}>"

    def write(self, number):
        kinds = ["parallel" if x in self.result else "reduction" for x in self.loops]
        rank = len(self.a)
        return CHAIN.format(
            number=number,
            a=self.get_type(self.a),
            b=self.get_type(self.b),
            order=self.get_type(self.a[-1], "i32"),
            result=self.get_type(self.result),
            start="-2.0",
            last_map=get_map(self.a, self.a[-1]),
            a_identity=get_map(self.a, self.a),
            all_parallel=["parallel"] * rank,
            indices="\n".join(f"%i{n} = linalg.index {n} : index" for n in range(rank)),
            size=self.sizes[self.a[-1]],
            shift=self.shift,
            last=rank - 1,
            outer=", ".join(f"%i{n}" for n in range(rank - 1)),
            column="known" if self.is_known else "unknown",
            maps=", ".join(
                get_map(self.loops, x) for x in (self.a, self.b, self.result)
            ),
            iterators=kinds,
            combiner="addf" if self.is_sum else "maximumf",
        ).replace("'", '"')

    def check(self, module, number, rows, rng):
        # Sums of small integers are exact in any order.
        a, b = (
            np.float32(rng.integers(-3, 4, [self.sizes.get(x, rows) for x in axes]))
            for axes in (self.a, self.b)
        )
        order = np.int32(rng.permutation(a.shape[-1]))
        picked = np.roll(a, -self.shift, -1) if self.is_known else a[..., order]
        rest = "".join(axis for axis in self.loops if axis not in self.result)
        products = np.einsum(f"{self.a},{self.b}->{self.result}{rest}", picked, b)
        reduce = np.sum if self.is_sum else np.max
        axes = tuple(range(len(self.result), len(self.loops)))
        expected = reduce(products, axes, initial=-2)
        found = module(f"f{number}", Rows(a), b, order, shape=expected.shape)
        np.testing.assert_array_equal(found, expected, self.write(number))


rng = np.random.default_rng(0)
cases = [Case(rng) for _ in range(24)]
text = "".join(case.write(number) for number, case in enumerate(cases))
with Module(text + RESHAPE, sys.argv[1]) as module:
    for number, case in enumerate(cases):
        for rows in 0, 1, 9:
            case.check(module, number, rows, rng)

    x = np.float32(rng.random((12, 6)))
    found = module("last", Rows(x), np.int64([3, 4]), shape=(1, 1, 3))
    np.testing.assert_array_equal(found[0, 0], x[5, 3:])
    for sizes in [3, 5], [2**62 + 3, 4]:
        inputs = Rows(x), np.int64(sizes)
        module.assert_refuses("is not the product", "last", *inputs, shape=(1, 1, 3))
