"""Random trees of bq.scale, bq.concat, bq.slice and bq.take, with their values."""

from dataclasses import dataclass

import ml_dtypes
import numpy as np

U4 = "#bq.format<elements = 2, bytes = 1, value = u4 at i * 4>"
U4_BYTE = "#bq.format<elements = 1, bytes = 1, value = u4 at 0>"
FACTORS = {
    "f32": np.float32,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E8M0FNU": ml_dtypes.float8_e8m0fnu,
}
OPERATORS = {"times": np.multiply, "over": np.divide, "minus": np.subtract}

FUNCTION = """
func.func @{name}(%rows: tensor<?xi32>, %x: tensor<?x{k}xf32>) -> ({results}) {{
  {body}
  %v = bq.dequantize {w} : {type} -> tensor<{n}x{k}xf32>
  %g = bq.gather {w}[%rows] : {type}, tensor<?xi32> -> tensor<?x{k}xf32>
  %y = bq.matmul %x, {w} : tensor<?x{k}xf32>, {type}
  return %v, %g, %y : {results}
}}
"""


def tensor_type(shape, element):
    return "tensor<" + "x".join([*map(str, shape), element]) + ">"


@dataclass
class Matrix:
    name: str
    format: str
    values: np.ndarray

    @property
    def type(self):
        return "!bq.tensor<{}x{}, {}>".format(*self.values.shape, self.format)


class RandomWeight:
    def __init__(self, rng, file):
        self.rng, self.file, self.lines = rng, file, []
        # Operands mostly agree, as the projections of one layer do.
        self.code = self.pick(U4, U4, "i8", "f8_e4m3")
        self.groups = {}
        self.root = self.draw(self.between(1, 12), 2 * self.between(2, 24), depth=2)

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def between(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def emit(self, text):
        self.lines.append(f"%{len(self.lines)} = {text}")
        return f"%{len(self.lines) - 1}"

    def store(self, array, kind):
        offset = self.file.stat().st_size
        with self.file.open("ab") as file:
            file.write(array.tobytes())
        return self.emit(f'bq.weight "w" in "{self.file}" at {offset} : {kind}')

    def draw(self, n, k, depth):
        steps = [self.concat] * 2 * (n > 1) + [self.slice, self.take, self.codes]
        matrix = self.pick(*steps)(n, k, depth - 1) if depth else self.codes(n, k)
        for _ in range(self.pick(0, 0, 1) if depth else self.between(0, 3)):
            matrix = self.scale(matrix)
        return matrix

    def codes(self, n, k, depth=0):
        code = self.pick(*[self.code] * 9, "i8")
        if code == "f8_e4m3":
            values = data = self.rng.normal(size=(n, k)).astype(FACTORS["f8E4M3FN"])
        elif code == "i8":
            values = data = self.rng.integers(-128, 128, (n, k), np.int8)
        else:
            values = self.rng.integers(16, size=(n, k), dtype=np.uint8)
            data = values if k % 2 else values[:, ::2] | values[:, 1::2] << 4
            code = U4_BYTE if k % 2 else U4
        matrix = Matrix("", code, values.astype(np.float32))
        matrix.name = self.store(data, matrix.type)
        return matrix

    def concat(self, n, k, depth):
        cuts = self.rng.integers(1, n, size=self.between(1, 2))
        sizes = np.diff(sorted({0, *cuts, n})).tolist()
        parts = [self.draw(rows, k, depth) for rows in sizes]
        names, types = (
            ", ".join(getattr(p, f) for p in parts) for f in ["name", "type"]
        )
        formats = {part.format for part in parts}
        return Matrix(
            self.emit(f"bq.concat {names} : {types}"),
            formats.pop() if len(formats) == 1 else "f32",
            np.concatenate([part.values for part in parts]),
        )

    def slice(self, n, k, depth):
        row, column = self.between(0, 4), self.pick(0, 0, 3, 4, 8)
        whole = self.draw(row + n + self.pick(0, 3), column + k, depth)
        splits = whole.format == U4 and (column % 2 or k % 2)
        values = whole.values[row : row + n, column:]
        part = Matrix("", U4_BYTE if splits else whole.format, values)
        part.name = self.emit(
            f"bq.slice {whole.name}[{row}, {column}] : {whole.type} -> {part.type}"
        )
        return part

    def take(self, n, k, depth):
        whole, axis = self.draw(n, k, depth), self.pick(0, 0, 1)
        size = whole.values.shape[axis]
        indices = self.rng.choice(size, size, replace=self.pick(False, False, True))
        clause = f"{['rows', 'columns'][axis]} {indices.tolist()}"
        return Matrix(
            self.emit(f"bq.take {whole.name} {clause} : {whole.type}"),
            U4_BYTE if axis == 1 and whole.format == U4 else whole.format,
            whole.values.take(indices, axis),
        )

    def draw_grid(self, kind, shape, element):
        """Some repeat along an axis, and some change nothing."""
        grid = self.rng.uniform(0.1, 4, shape) * self.pick(1, 1, -1)
        for axis, size in enumerate(shape):
            run = self.pick(1, 1, 1, 2, size)
            grid = grid.take(np.arange(size) // run, axis)
        if self.between(0, 7) == 0:
            grid[:] = self.pick(0.0, -0.0) if kind == "minus" else 1
        if element == "f8E8M0FNU":
            grid = np.maximum(np.abs(grid), 0.125)
        return grid.astype(np.float32).astype(FACTORS[element])

    def draw_groups(self, k, width):
        regular = np.arange(k) // width
        uneven = self.rng.integers(regular[-1] + 1, size=k)
        shuffled = self.rng.permutation(regular)
        fresh = self.pick(regular, np.sort(uneven), uneven, shuffled, shuffled)
        return self.groups.setdefault((k, width), fresh)

    def spell(self, grid, element):
        """Returns factors in a shape that a file might give them, and their type."""
        shape = [size for size in grid.shape if size > 1]
        for _ in range(self.between(0, 2)):
            shape.insert(self.between(0, len(shape)), 1)
        result = tensor_type(shape, element)
        if self.pick(True, False):
            data = grid.tobytes().hex()
            return self.emit(f'arith.constant dense<"0x{data}"> : {result}'), result

        flat = tensor_type([1, grid.size], element)
        kind = f"!bq.tensor<1x{grid.size}, {element if grid.itemsize > 1 else 'i8'}>"
        value = self.store(grid, kind)
        if grid.itemsize > 1:
            value = self.emit(f"bq.dequantize {value} : {kind} -> {flat}")
        else:
            value = self.emit(f"bq.to_bytes {value} : {kind}")
            data = tensor_type([1, grid.size], "i8")
            value = self.emit(f"arith.bitcast {value} : {data} to {flat}")
        sizes = tensor_type([len(shape)], "i64")
        list_ = self.emit(f"arith.constant dense<{shape or ''}> : {sizes}")
        reshape = f"tensor.reshape {value}({list_}) : ({flat}, {sizes}) -> {result}"
        return self.emit(reshape), result

    def scale(self, matrix):
        n, k = matrix.values.shape
        kind, element = self.pick("times", *OPERATORS), self.pick("f16", *FACTORS)
        height, width = self.pick(1, 1, 2, 3, n, n + 5), self.pick(4, 4, 6, k, k + 9)
        grid = self.draw_grid(kind, (-(-n // height), -(-k // width)), element)
        groups, clauses, stored = np.arange(k) // width, "", grid
        if width < k or height not in (1, n) or self.pick(True, False):
            clauses = f"per [{height}, {width}]"
            if self.pick(True, False):
                clauses, stored = clauses + " transposed", grid.T
            if self.pick(True, False, False):
                groups = self.draw_groups(k, width)
                clauses += f" groups {groups.tolist()}"
        factors, tensor = self.spell(stored, element)
        name = self.emit(
            f"bq.scale {matrix.name} {kind} {factors} {clauses} : {matrix.type}, {tensor}"
        )
        expanded = grid.astype(np.float32)[np.arange(n) // height][:, groups]
        return Matrix(name, "f32", OPERATORS[kind](matrix.values, expanded))

    def get_function(self, name):
        """Gives the weights, some of their rows, and a product."""
        n, k = self.root.values.shape
        results = ", ".join(tensor_type(s, "f32") for s in [(n, k), ("?", k), ("?", n)])
        body, w, kind = "\n  ".join(self.lines), self.root.name, self.root.type
        fields = {"name": name, "body": body, "w": w, "type": kind, "results": results}
        return FUNCTION.format(n=n, k=k, **fields)
