"""Usage: scales.py TARGET. Runs chains of bq.scale on codes that lie in files."""

import sys
import tempfile
from pathlib import Path

import ml_dtypes
import numpy as np
from contract import assert_rounded_product, assert_same_bits, gaussian
from library import Machine

rng = np.random.default_rng(0)
E2M1 = np.float32([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])
U4 = "#bq.format<elements = 2, bytes = 1, value = u4 at i * 4>"
FP4 = (
    f"#bq.format<elements = 2, bytes = 1, t = {E2M1.tolist()}, value = t[u4 at i * 4]>"
)
INT8 = """#bq.format<elements = 1, bytes = 1, q = i8 at 0, value = q,
    store q = roundeven(x, -128, 127)>"""
FACTORS = {
    "f32": np.float32,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E8M0FNU": ml_dtypes.float8_e8m0fnu,
}
OPERATORS = {"times": np.multiply, "over": np.divide, "minus": np.subtract}

FUNCTIONS = """
func.func @dequantize_{name}() -> tensor<{n}x{k}xf32> {{
  {body}
  %v = bq.dequantize {w} : {type} -> tensor<{n}x{k}xf32>
  return %v : tensor<{n}x{k}xf32>
}}
func.func @gather_{name}(%rows: tensor<?xi32>) -> tensor<?x{k}xf32> {{
  {body}
  %v = bq.gather {w}[%rows] : {type}, tensor<?xi32> -> tensor<?x{k}xf32>
  return %v : tensor<?x{k}xf32>
}}
func.func @matmul_{name}(%x: tensor<?x{k}xf32>) -> tensor<?x{n}xf32> {{
  {body}
  %s = arith.constant 0.03 : f32
  %r = {rounding} : tensor<?x{k}xf32>
  %y = bq.matmul %r, {w} : tensor<?x{k}xf32>, {type}
  return %y : tensor<?x{n}xf32>
}}
"""


class Weight:
    """Writes the IR of a weight, and computes its values with numpy."""

    def __init__(self, folder, name, n, k, code):
        self.file, self.name, self.lines = folder / name, name, []
        self.file.touch()
        if code == "f8_e4m3":
            codes = gaussian(rng, n, k).astype(ml_dtypes.float8_e4m3fn)
            self.values = codes.astype(np.float32)
        elif code == "i8":
            codes = rng.integers(-128, 128, (n, k), np.int8)
            self.values = codes.astype(np.float32)
        else:
            nibbles = rng.integers(16, size=(n, k), dtype=np.uint8)
            codes = nibbles[:, ::2] | nibbles[:, 1::2] << 4
            self.values = E2M1[nibbles] if code == FP4 else np.float32(nibbles)
        self.type = f"!bq.tensor<{n}x{k}, {code}>"
        self.value = self.store(codes, self.type)

    def emit(self, text):
        self.lines.append(f"%{len(self.lines)} = {text}")
        return f"%{len(self.lines) - 1}"

    def store(self, array, kind):
        offset = self.file.stat().st_size
        with self.file.open("ab") as file:
            file.write(array.tobytes())
        return self.emit(f'bq.weight "w" in "{self.file}" at {offset} : {kind}')

    def load_factors(self, factors, element):
        shape = "{}x{}".format(*factors.shape)
        result = f"tensor<{shape}x{element}>"
        if factors.itemsize > 1:
            kind = f"!bq.tensor<{shape}, {element}>"
            stored = self.store(factors, kind)
            return self.emit(f"bq.dequantize {stored} : {kind} -> {result}"), result
        kind = f"!bq.tensor<{shape}, i8>"
        data = self.emit(f"bq.to_bytes {self.store(factors, kind)} : {kind}")
        cast = f"arith.bitcast {data} : tensor<{shape}xi8> to {result}"
        return self.emit(cast), result

    def scale(self, kind, element, height, width, transposed=False, shuffled=False):
        n, k = self.values.shape
        shape = -(-n // height), -(-k // width)
        grid = (
            rng.integers(16, size=shape)
            if kind == "minus"
            else rng.uniform(0.1, 4, shape)
        )
        grid = grid.astype(np.float32).astype(FACTORS[element])
        groups = np.arange(k) // width
        clauses = f"per [{height}, {width}]" + " transposed" * transposed
        if shuffled:
            groups = rng.permutation(groups)
            clauses += f" groups {groups.tolist()}"
        factors, tensor = self.load_factors(grid.T if transposed else grid, element)
        self.value = self.emit(
            f"bq.scale {self.value} {kind} {factors} {clauses} : {self.type}, {tensor}"
        )
        self.type = f"!bq.tensor<{n}x{k}, f32>"
        expanded = grid.astype(np.float32)[np.arange(n) // height][:, groups]
        self.values = OPERATORS[kind](self.values, expanded)
        return self

    def get_functions(self, rounding):
        n, k = self.values.shape
        body = "\n".join(self.lines)
        fields = {"name": self.name, "w": self.value, "type": self.type}
        return FUNCTIONS.format(n=n, k=k, body=body, rounding=rounding, **fields)


def round_statically(x, code):
    scaled = x / np.float32(0.03)
    if code == INT8:
        codes = np.clip(np.rint(scaled), -128, 127)
    else:
        codes = np.clip(scaled, -448, 448).astype(ml_dtypes.float8_e4m3fn)
    return codes.astype(np.float32) * np.float32(0.03)


def get_cases(folder):
    """Each weight, and what its activations are rounded to."""

    def weight(*arguments):
        return Weight(folder, *arguments)

    asymmetric = weight("asymmetric", 37, 320, U4).scale("minus", "f16", 1, 128, True)
    yield asymmetric.scale("times", "f16", 1, 128, True), "int8"
    shuffled = weight("shuffled", 20, 96, U4)
    yield shuffled.scale("times", "bf16", 1, 32, shuffled=True), "f32"
    two_levels = weight("two_levels", 18, 80, FP4).scale("times", "f8E4M3FN", 1, 16)
    yield two_levels.scale("over", "f32", 18, 80), "int8"
    yield weight("exponents", 16, 64, FP4).scale("times", "f8E8M0FNU", 1, 32), "int8"
    blocks = weight("blocks", 150, 201, "f8_e4m3").scale("times", "f32", 128, 128)
    yield blocks, "#bq.format<f8_e4m3>"
    yield weight("rows", 17, 50, "i8").scale("times", "f32", 1, 50), INT8


def main(target):
    with tempfile.TemporaryDirectory() as folder:
        cases = list(get_cases(Path(folder)))
        text = "".join(
            weight.get_functions(
                f"bq.fake_quantize %x to {to} scale %s"
                if to.startswith("#")
                else f"bq.round_activations %x to {to}"
            )
            for weight, to in cases
        )
        with Machine(target).load(text) as library:
            for weight, to in cases:
                w, name = weight.values, weight.name
                assert_same_bits(getattr(library, "dequantize_" + name)(), w, name)
                rows = rng.integers(len(w), size=5)
                gathered = getattr(library, "gather_" + name)(rows)
                assert_same_bits(gathered, w[rows], name)
                x = gaussian(rng, 21, w.shape[1]) * 2
                y = getattr(library, "matmul_" + name)(x)
                if to.startswith("#"):
                    x, to = round_statically(x, to), "f32"
                assert_rounded_product(y, x, w, to, name)


main(*sys.argv[1:])
