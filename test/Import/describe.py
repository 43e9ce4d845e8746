# RUN: %python %s
"""--describe and --layers."""

import re
import unittest

import numpy as np
from gguf import GGMLQuantizationType as Type
from handmade_gguf import gguf, tensor
from handmade_safetensors import BF16, SafetensorsTest, fp8, module

CONFIG = {"quant_method": "fp8", "kv_cache_scheme": "static"}


class Describe(SafetensorsTest):
    def safetensors(self):
        tensors = module("lm_head", weight=np.ones((4, 32), BF16))
        tensors |= fp8("layers.2.k_proj", weight_scale=[1, 2, 3, 4])
        tensors |= module("layers.2", k_scale=0.5, v_scale=0.25)
        tensors |= fp8("layers.10.k_proj", weight_scale=1, input_scale=1)
        tensors |= module("layers.10", kv_scale=[1, 4, 2])
        return self.save(tensors, CONFIG)

    def gguf(self):
        tensors = [
            tensor("blk.0.up", [64, 2], Type.Q4_0),
            tensor("blk.1.up", [32], Type.Q8_0, offset=96),
            tensor("out\nput", [8], Type.F32, offset=160),
        ]
        return self.write(gguf(tensors))

    def test_safetensors(self):
        self.assertEqual(
            self.described(self.safetensors()),
            """\
safetensors, fp8: 3 tensors, 384 weights in 532 bytes, 11.08 bits per weight

Tensor                   Shape   Bits  Format
layers.2.k_proj.weight    4x32   9.00  f8_e4m3, f32 scale per row
layers.10.k_proj.weight   4x32   8.25  f8_e4m3, f32 scale per tensor, static input scale
lm_head.weight            4x32  16.00  bf16

KV cache: fp8

Attention  K scale           V scale
layers.2   0.5               0.25
layers.10  1 to 4 (3 heads)  1 to 4 (3 heads)
""",
        )

    def test_gguf(self):
        self.assertEqual(
            self.described(self.gguf()),
            """\
GGUF: 3 tensors, 168 weights in 138 bytes, 6.57 bits per weight

Tensor     Shape   Bits  Format
blk.0.up    2x64   4.50  q4_0
blk.1.up    1x32   8.50  q8_0
out\\0Aput    1x8  32.00  f32
""",
        )

    def test_layers(self):
        def functions(*arguments):
            return re.findall(r"@(?:matmul_|(?=kv_))(\w+)", self.imported(*arguments))

        self.assertEqual(
            functions(self.safetensors(), "--layers=3"),
            ["layers_2_k_proj_weight", "lm_head_weight", "kv_scales_layers_2"],
        )
        self.assertEqual(functions(self.gguf(), "--layers=1"), ["blk_0_up", "out_put"])
        self.assertEqual(
            self.import_refusal(self.gguf(), "--layers=0", "--tensors=up"),
            "error: m.gguf: --tensors='up' --layers=0 matches no tensor; "
            "the first is called 'blk.0.up'",
        )

    def test_layers_while_compiling(self):
        flags = "--layers=1", "--target=reference", "--emit=llvm"
        code = self.run_tool("bq-compile", self.gguf(), *flags).stdout
        self.assertEqual(set(re.findall(r"matmul_blk_\d", code)), {"matmul_blk_0"})


unittest.main()
