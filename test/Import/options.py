# RUN: %python %s
"""Names, selection, users' formats and the output file."""

import re
import unittest

from handmade_gguf import ImportTest, gguf, tensor

DECLARATION = """
bq.declare "tiny" gguf 100 = #bq.format<elements = 4, bytes = 4,
  d = f16 at 0, q = u4 at 16 + i * 4, value = d * (q - 8)>
"""


class Options(ImportTest):
    def checkpoint(self, *names):
        tensors = [tensor(name, [8], offset=32 * i) for i, name in enumerate(names)]
        return self.write(gguf(tensors, data=32 * len(names)))

    def names(self, checkpoint, *flags):
        return re.findall(r"@matmul_(\w*)\(", self.imported(checkpoint, *flags))

    def test_each_other_character_becomes_one_underscore(self):
        name = self.checkpoint("blk.0/A-b c", "w\u00e9\u4e2dx", 'q"\\\n', "")
        self.assertEqual(self.names(name), ["blk_0_A_b_c", "w__x", "q___", ""])

    def test_collisions_take_no_other_name(self):
        name = self.checkpoint("a.b", "a_b", "a-b", "a.b.2")
        self.assertEqual(self.names(name), ["a_b", "a_b_3", "a_b_4", "a_b_2"])
        self.assertEqual(self.names(name, "--tensors=a-b"), ["a_b_4"])

    def test_selection(self):
        name = self.checkpoint("blk.0.up", "blk.1.up", "blk.10.down")
        self.assertEqual(self.names(name, "--tensors=up"), ["blk_0_up", "blk_1_up"])
        self.assertEqual(self.names(name, r"--tensors=^blk\.1\."), ["blk_1_up"])

    def test_pattern_without_a_match(self):
        self.assertEqual(
            self.import_refusal(self.checkpoint("w"), "--tensors=x"),
            "error: m.gguf: --tensors='x' matches no tensor; the first is called 'w'",
        )

    def test_invalid_pattern(self):
        self.assertEqual(
            self.import_refusal(self.checkpoint("w"), "--tensors=(w"),
            "error: m.gguf: --tensors='(w' is not a regular expression: "
            "parentheses not balanced",
        )

    def test_invalid_activations(self):
        message = self.import_refusal(self.checkpoint("w"), "--activations=int4")
        self.assertRegex(message, "activations are auto, int8, bf16 or f32, not 'int4'")

    def test_nothing_asked_for(self):
        self.assertEqual(
            self.refusal("bq-import", self.checkpoint("w")),
            "error: say what to do: one of --model, --kernels, --bind and --describe",
        )

    def test_declared_type(self):
        name = self.write(gguf([tensor("w", [8, 3], kind=100)], data=24))
        formats = "--formats=" + self.write(DECLARATION, "f.mlir")
        module = self.imported(name, formats)
        self.assertIn("elements = 4, bytes = 4", module)
        self.assertIn("!bq.tensor<3x8, ", module)

    def test_missing_declarations(self):
        self.assertEqual(
            self.import_refusal(self.checkpoint("w"), "--formats=no.mlir"),
            "error: cannot read 'no.mlir': No such file or directory",
        )

    def test_invalid_declarations(self):
        formats = self.write(DECLARATION.replace("bytes = 4", "bytes = 3"), "f.mlir")
        message = self.import_refusal(self.checkpoint("w"), "--formats=" + formats)
        self.assertRegex(message, r"f\.mlir.*element 2")

    def test_unwritable_output(self):
        self.assertEqual(
            self.refusal("bq-import", self.checkpoint("w"), "--kernels", "-o", "no/k"),
            "error: cannot write 'no/k': No such file or directory",
        )

    def test_refusal_keeps_an_earlier_output(self):
        self.write("earlier", "k.mlir")
        self.import_refusal(self.checkpoint("w"), "--tensors=x")
        self.assertEqual((self.folder / "k.mlir").read_text(), "earlier")

    def test_path_is_absolute_and_keeps_links(self):
        (self.folder / "link.gguf").symlink_to(self.checkpoint("w"))
        self.assertIn(f'in "{self.folder}/link.gguf"', self.imported("./link.gguf"))


unittest.main()
