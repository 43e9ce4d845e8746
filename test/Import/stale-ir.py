# RUN: %python %s
"""IR whose checkpoint has changed is refused rather than misread."""

import unittest

from gguf import GGMLQuantizationType as Type
from handmade_gguf import ImportTest, gguf, tensor

OWN_FORMAT = """#bq.format<elements = 32, bytes = 18,
  d = f16 at 0, q = u4 at 16 + i * 4, value = d * q>"""
ADVICE = "; if the file changed, import it again"


def module(name, file, offset, form="q4_0"):
    weights = f"!bq.tensor<2x32, {form}>"
    return f"""
    func.func @f() -> tensor<2x32xf32> {{
      %w = bq.weight "{name}" in "{file}" at {offset} : {weights}
      %v = bq.dequantize %w : {weights} -> tensor<2x32xf32>
      return %v : tensor<2x32xf32>
    }}"""


class StaleIR(ImportTest):
    def setUp(self):
        super().setUp()
        self.write(gguf([tensor("w", [32, 2], Type.Q4_0)]))

    def compile(self, source):
        self.write(source, "k.mlir")
        return self.run_tool("bq-compile", "k.mlir", "--target=reference", "-o", "k.so")

    def assert_compiles(self, source):
        result = self.compile(source)
        self.assertEqual((result.returncode, result.stderr), (0, ""))

    def assert_stale(self, source, message):
        result = self.compile(source)
        self.assertEqual(result.returncode, 1)
        self.assertEqual(result.stderr.count("error:"), 1, result.stderr)
        self.assertIn(message, result.stderr)
        self.assertEqual(list(self.folder.glob("k.*")), [self.folder / "k.mlir"])

    def test_any_name_and_own_declaration(self):
        self.assert_compiles(module("mine", "m.gguf", 96, OWN_FORMAT))

    def test_missing_file(self):
        self.assert_stale(
            module("w", "no.gguf", 96),
            "weight 'w': no.gguf: No such file or directory",
        )

    def test_raw_file(self):
        self.write(bytes(40), "w.bin")
        for offset in [5, 2**63 - 1]:
            self.assert_stale(
                module("w", "w.bin", offset),
                "weight 'w': w.bin: the file has 40 bytes, "
                f"too few for 36 at offset {offset}",
            )
        self.assert_compiles(module("w", "w.bin", 4))

    def test_nothing_at_the_offset(self):
        self.assert_stale(
            module("mine", "m.gguf", 128),
            "weight 'mine': m.gguf: no tensor starts at offset 128" + ADVICE,
        )

    def test_another_tensor_took_its_place(self):
        tensors = [("v", 0), ("w", 64)]
        self.write(gguf([tensor(n, [32, 2], Type.Q4_0, at) for n, at in tensors]))
        self.assert_stale(
            module("w", "m.gguf", 128),
            "weight 'w': m.gguf: 'w' starts at offset 192, not 128" + ADVICE,
        )

    def test_reshaped(self):
        self.write(gguf([tensor("w", [64, 1], Type.Q4_0)]))
        self.assert_stale(
            module("w", "m.gguf", 96),
            "weight 'w': m.gguf: 'w' is 1x64, not 2x32" + ADVICE,
        )

    def test_requantized(self):
        self.write(gguf([tensor("w", [32, 2], Type.Q8_0)]))
        for form in ["q4_0", OWN_FORMAT]:
            self.assert_stale(
                module("w", "m.gguf", 96, form),
                "weight 'w': m.gguf: 'w' has another format, q8_0" + ADVICE,
            )

    def test_cut_short(self):
        self.write(gguf([tensor("w", [32, 2], Type.Q4_0)], data=35))
        self.assert_stale(
            module("w", "m.gguf", 96),
            "weight 'w': m.gguf: tensor 'w': the file is cut short",
        )

    def test_replaced_by_a_web_page(self):
        self.write("<html>" + " " * 200)
        self.assert_stale(
            module("w", "m.gguf", 96), "weight 'w': m.gguf: this is an HTML page"
        )


unittest.main()
