"""Input past a limit is refused, and below it fits, under caps on heap and time."""

# RUN: %python %s

import json
import os
import struct
import unittest

from handmade_gguf import ARRAY, STRING, U8, ImportTest, array, entry, gguf, tensor


def safetensors(header, data=0):
    text = header if isinstance(header, str) else json.dumps(header)
    return struct.pack("<Q", len(text)) + text.encode() + bytes(data)


def describe(shape, start=0, end=0):
    return {"dtype": "F32", "shape": shape, "data_offsets": [start, end]}


class Limits(ImportTest):
    def run_tool(self, *command):
        # The sanitizers reserve terabytes.
        caps = ["prlimit", "--cpu=20", f"--data={1 << 30}"]
        return super().run_tool(*caps * ("BQ_SANITIZED" not in os.environ), *command)

    def assert_limit(self, contents, name, cause, size=None):
        path = self.folder / self.write(contents, name)
        os.truncate(path, size or len(contents))
        self.assertIn(cause, self.import_refusal(name))

    def test_gguf_counts(self):
        for counts, cause in {
            (1_000_001, 0): "has 1000001 tensors, and the limit is 1000000",
            (0, 100_001): "has 100001 metadata entries, and the limit is 100000",
        }.items():
            start = b"GGUF" + struct.pack("<IQQ", 3, *counts)
            self.assert_limit(start, "m.gguf", cause, 1 << 30)

    def test_gguf_header_size(self):
        strings = entry("k", ARRAY, array(STRING, 1 << 30))
        for value in strings, entry("k", ARRAY, array(U8, 1 << 30)):
            cause = "the header is longer than the limit of 100000000 bytes"
            self.assert_limit(gguf([], [value]), "m.gguf", cause, 9 << 30)

    def test_rank(self):
        cause = "tensor 'w': it has 33 dimensions, and the limit is 32"
        self.assert_limit(gguf([tensor("w", [1] * 33)]), "m.gguf", cause)
        contents = safetensors({"w": describe([1] * 33, 0, 4)}, 4)
        self.assert_limit(contents, "m.safetensors", cause)

    def test_safetensors_count(self):
        empty = json.dumps(describe([0]))
        header = ",".join(f'"{n}":{empty}' for n in range(1_000_001))
        cause = "more tensors than the limit of 1000000"
        self.assert_limit(safetensors("{" + header + "}"), "m.safetensors", cause)

    def test_json(self):
        self.write(safetensors({"w": describe([1, 1], 0, 4)}, 4), "model.safetensors")
        for text, size, cause in (
            ('{"a":[' + "0," * 2_000_000 + "0]}", 0, "more values than the limit"),
            ('{"a":' + "[" * 1_000_000, 0, "nests more than 100 deep"),
            ("{}", 1 << 30, "has 1073741824 bytes, and the limit is 100000000"),
        ):
            os.truncate(
                self.folder / self.write(text, "config.json"), size or len(text)
            )
            self.assertIn(cause, self.import_refusal("."))

    def test_nesting_of_ir(self):
        for start in "module {", "tuple<", "[":
            name = self.write(start * 100_000, "k.mlir")
            self.assertEqual(
                self.refusal("bq-compile", name, "-o", "k.so"),
                "error: cannot read 'k.mlir': it nests more than 500 deep",
            )

    def test_ten_times_the_usual_tensors(self):
        """A 70B model has 723 tensors."""
        count = 10_000
        records = [tensor(f"w{n}", [8, 1], offset=32 * n) for n in range(count)]
        header = {f"w{n}": describe([1, 8], 32 * n, 32 * n + 32) for n in range(count)}
        for name, contents in {
            "m.gguf": gguf(records, data=32 * count),
            "m.safetensors": safetensors(header, 32 * count),
        }.items():
            module = self.imported(self.write(contents, name))
            self.assertEqual(module.count("func.func @matmul_"), count)


unittest.main()
