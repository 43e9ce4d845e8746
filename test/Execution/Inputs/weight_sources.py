"""Usage: weight_sources.py TARGET [FORMAT]... Runs each op on weights from each source."""

import sys
import tempfile
from pathlib import Path

import gguf
import numpy as np
from contract import ROUNDED_LIMIT, assert_nmse, assert_rounded_product, gaussian
from gguf import GGMLQuantizationType as Type
from module import FLOATS, Module, Rows, assert_identical
from weights import moderate

# The product to run, the format, E, N and K, the activations' type and
# precision, the type that is decoded to, and that of indices.
CASES = [
    ("experts", Type.Q4_0, 3, 37, 544, "f16", "int8", "f32", "i32"),
    ("matmul", Type.Q6_K, 1, 16, 512, "f32", "int8", "bf16", "i64"),
    ("matmul", Type.IQ2_XS, 1, 3, 256, "bf16", "int8", "f16", "i32"),
    ("experts", Type.F16, 5, 17, 77, "bf16", "bf16", "f16", "i64"),
    ("matmul", Type.MXFP4, 2, 33, 32, "f16", "f32", "bf16", "i32"),
]
BATCHES = [0, 1, 4, 5, 6, 13]
LARGEST_BATCH = 311


class Case:
    """A 3-D GGUF tensor, which the IR names as a stack or as an [E * N, K] matrix."""

    def __init__(self, row, folder, rng):
        product, kind, self.e, self.n, self.k = row[:5]
        self.x, self.precision, self.v, self.i = row[5:]
        self.rank = 3 if product == "experts" else 2
        self.outputs = self.n if self.rank == 3 else self.e * self.n
        self.input = gaussian(rng, LARGEST_BATCH, self.k).astype(FLOATS[self.x])
        self.format = kind.name.lower()
        self.rng = rng
        self.index = np.dtype("int" + self.i[1:])
        self.weight = moderate("w", kind, (self.e * self.n, self.k), rng)
        self.path = folder / f"{self.format}.gguf"
        writer = gguf.GGUFWriter(self.path, "unheard-of")
        data = self.weight.data.reshape(self.e, self.n, -1)
        writer.add_tensor("w", data, raw_dtype=kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        self.offset = gguf.GGUFReader(self.path).tensors[0].data_offset

    def get_type(self, source="file"):
        rows = self.e * self.n if self.rank == 2 else f"{self.e}x{self.n}"
        layout = ", packed" * (source == "packed")
        return f"!bq.tensor<{rows}x{self.k}, {self.format}{layout}>"

    def function(self, name, source, arguments, result, body):
        w = self.get_type(source)
        if source == "weight":
            body = f'%w = bq.weight "w" in "{self.path}" at {self.offset} : {w}\n{body}'
        else:
            arguments = [f"%w: {w}", *arguments]
        return f"""
func.func @{name}_{source}({", ".join(arguments)}) -> {result} {{
  {body}
  return %y : {result}
}}"""

    def decoder(self, source):
        """Dequantizes a stack, and gathers from a matrix."""
        w = self.get_type(source)
        if self.rank == 3:
            y = f"tensor<{self.e}x{self.n}x{self.k}x{self.v}>"
            body = f"%y = bq.dequantize %w : {w} -> {y}"
            return self.function("dequantize", source, [], y, body)
        i, y = f"tensor<?x{self.i}>", f"tensor<?x{self.k}x{self.v}>"
        body = f"%y = bq.gather %w[%i] : {w}, {i} -> {y}"
        return self.function("gather", source, [f"%i: {i}"], y, body)

    def multiplier(self, source):
        w, x = self.get_type(source), f"tensor<?x{self.k}x{self.x}>"
        arguments, value, body = [f"%x: {x}"], "%x", ""
        # A matmul takes its other precisions from the input's type.
        if self.precision == "int8":
            body = f"%r = bq.round_activations %x to int8 : {x}\n"
            value, x = "%r", f"tensor<?x{self.k}xf32>"
        if self.rank == 3:
            i = f"tensor<?x{self.i}>"
            arguments.append(f"%i: {i}")
            body += f"%y = bq.expert_matmul {value}, %w[%i] : {x}, {w}, {i}"
        else:
            body += f"%y = bq.matmul {value}, %w : {x}, {w}"
        y = f"tensor<?x{self.outputs}xf32>"
        return self.function("multiply", source, arguments, y, body)

    def packer(self):
        body = f"%y = bq.pack %w : {self.get_type()}"
        return self.function("pack", "file", [], self.get_type("packed"), body)

    def run(self, target):
        sources = ["weight", "file"] + ["packed"] * (target != "reference")
        text = "".join(self.decoder(each) + self.multiplier(each) for each in sources)
        if "packed" in sources:
            text += self.packer()
        with Module(text, target) as self.module:
            self.sources = {source: self.supply(source) for source in sources}
            if self.rank == 3:
                self.check_dequantize()
                self.check_experts()
                self.check_bad_experts()
            else:
                self.check_gather()
                self.check_matmul()

    def supply(self, source):
        if source == "packed":
            return [self.module.pack("pack_file", self.weight.data)]
        return [self.weight.data] * (source == "file")

    def call(self, name, *inputs, **result):
        """Requires the same bits from every source."""
        first, *others = (
            self.module(f"{name}_{source}", *weights, *map(Rows, inputs), **result)
            for source, weights in self.sources.items()
        )
        for other in others:
            assert_identical(other, first, f"{name} of {self.format}")
        return first

    def assert_refuses(self, message, name, *inputs, **result):
        for source, weights in self.sources.items():
            self.module.assert_refuses(
                message, f"{name}_{source}", *weights, *map(Rows, inputs), **result
            )

    def get_bad_indices(self, limit):
        limits = np.iinfo(self.index)
        bad = [limit, -1, limits.min, limits.max] + [1 << 32] * (limits.bits == 64)
        return [np.array([0, 0, index], self.index) for index in bad]

    def check_dequantize(self):
        expected = self.weight.values.astype(FLOATS[self.v])
        values = self.call("dequantize", shape=expected.shape, dtype=expected.dtype)
        assert_identical(values, expected, f"dequantize {self.format}")

    def check_gather(self):
        expected = self.weight.values.astype(FLOATS[self.v])
        last = len(expected) - 1
        for rows in [[], [last], [0, 0, *self.rng.permutation(last + 1)]]:
            indices = np.array(rows, self.index)
            shape = (len(rows), self.k)
            values = self.call("gather", indices, shape=shape, dtype=expected.dtype)
            assert_identical(values, expected[indices], f"gather {self.format}")
        message = f"bq.gather: a row index is outside 0 to {last}"
        for indices in self.get_bad_indices(last + 1):
            self.assert_refuses(message, "gather", indices, shape=(3, self.k))

    def multiply(self, x, *experts):
        return self.call("multiply", x, *experts, shape=(len(x), self.outputs))

    def assert_product(self, y, x, w):
        assert_rounded_product(y, np.float32(x), w, self.precision, self.format)

    def assert_same_rows(self, actual, expected):
        """On a GPU, the batch decides the order of a sum."""
        if not self.module.is_gpu:
            assert_identical(actual, expected, f"M = {len(actual)}")
        elif len(actual):
            assert_nmse(actual, expected, ROUNDED_LIMIT, f"M = {len(actual)}")

    def check_matmul(self):
        y = self.multiply(self.input)
        self.assert_product(y, self.input, self.weight.values)
        for m in BATCHES:
            self.assert_same_rows(self.multiply(self.input[:m]), y[:m])

    def check_experts(self):
        x, by_expert = self.input, []
        for expert, w in enumerate(np.split(self.weight.values, self.e)):
            by_expert.append(self.multiply(x, np.full(len(x), expert, self.index)))
            self.assert_product(by_expert[-1], x, w)
        for m in [*BATCHES, len(x)]:
            experts = self.rng.integers(self.e, size=m, dtype=self.index)
            expected = np.array(by_expert)[experts, np.arange(m)]
            self.assert_same_rows(self.multiply(x[:m], experts), expected)

    def check_bad_experts(self):
        x, shape = self.input[:3], (3, self.n)
        message = f"bq.expert_matmul: an expert is outside 0 to {self.e - 1}"
        for experts in self.get_bad_indices(self.e):
            self.assert_refuses(message, "multiply", x, experts, shape=shape)
        message = "bq.expert_matmul: there must be one expert for each row"
        for count in [0, 2, 4]:
            experts = np.zeros(count, self.index)
            self.assert_refuses(message, "multiply", x, experts, shape=shape)


def main(target, *formats):
    with tempfile.TemporaryDirectory() as folder:
        for seed, row in enumerate(CASES):
            if not formats or row[1].name in formats:
                print(row, flush=True)
                Case(row, Path(folder), np.random.default_rng(seed)).run(target)


main(*sys.argv[1:])
