# RUN: %python %s
"""Small checkpoints that other loaders have misread, with values worked by hand."""

import unittest

import numpy as np
from handmade_safetensors import (
    ATTENTION,
    BF16,
    FP8,
    K,
    Q,
    SafetensorsTest,
    fp8,
    module,
)

RBLN = {"format": "rbln", "weights": "int8"}
ROWS = np.float32([1, 2, 3, 4])


def int8(name, **tensors):
    return module(name, weight=np.ones((4, 64), np.int8), **tensors)


def spread(grid, width):
    return np.float32(grid).repeat(width, axis=1)


class Weights(SafetensorsTest):
    def test_nvfp4_divides_or_multiplies_by_its_global_scale(self):
        codes, scale = np.full((1, 8), 0x72, np.uint8), np.full((1, 1), 2, FP8)
        weights = {"type": "float", "num_bits": 4, "strategy": "tensor_group"}
        group = {"targets": ["Linear"], "weights": weights | {"group_size": 16}}
        config = {"quant_method": "compressed-tensors", "config_groups": {"g": group}}
        config |= {"format": "nvfp4-pack-quantized"}
        tensors = {}
        for name, divisor in ("gate_proj", 2), ("up_proj", 4):
            tensors |= module(name, weight_packed=codes, weight_scale=scale)
            tensors |= module(name, weight_global_scale=[divisor])
        expected = {
            "gate_proj": np.float32([[1, 6] * 8]),
            "up_proj": np.float32([[0.5, 3] * 8]),
        }
        self.assert_values(self.save(tensors, config), expected)

        tensors = module(Q, weight=codes, weight_scale=scale, weight_scale_2=4)
        name = self.save(tensors, {"quant_method": "modelopt", "quant_algo": "NVFP4"})
        self.assert_values(name, {Q: np.float32([[8, 48] * 8])})

    def test_ragged_blocks_keep_the_declared_height(self):
        tensors = fp8(Q, (576, 128), weight_scale_inv=[[1], [2], [3], [4], [5]])
        config = {"quant_method": "fp8", "weight_block_size": [128, 128]}
        rows = [[1]] * 128 + [[2]] * 128 + [[3]] * 128 + [[4]] * 128 + [[5]] * 64
        self.assert_values(self.save(tensors, config), {Q: spread(rows, 128)})

    def test_both_versions_of_gptq(self):
        def words(shape, word):
            return np.full(shape, word, np.uint32).view(np.int32)

        for version, zeros in ("gptq", 0x77777777), ("gptq_v2", 0x88888888):
            tensors = module(
                Q,
                qweight=words((4, 8), 0x99999999),
                qzeros=words((1, 1), zeros),
                scales=np.full((1, 8), 0.5, np.float16),
            )
            config = {"quant_method": "gptq", "checkpoint_format": version}
            name = self.save(tensors, config | {"bits": 4, "group_size": 32})
            self.assert_values(name, {Q: np.full((8, 32), 0.5)})

    def test_integer_scales_of_every_shape(self):
        tensors, expected = {}, {}
        for index, shape in enumerate([(), (1,), (4,), (4, 1), (1, 4), (4, 1, 1)]):
            scales = ROWS.reshape(shape) if 4 in shape else np.full(shape, 3, "f4")
            tensors |= int8(f"m{index}", weight_scale=scales)
            expected[f"m{index}"] = np.ones((4, 64)) * scales.reshape(-1, 1)
        groups = np.arange(1, 9, dtype="f4").reshape(4, 2)
        tensors |= int8("groups", scales=groups)
        expected["groups"] = spread(groups, 32)
        self.assert_values(self.save(tensors, RBLN), expected)

    def test_transposed_groups_zero_points_and_group_indices(self):
        groups = np.arange(1, 9, dtype="f4").reshape(4, 2)
        zeros, order = np.int8([[0, 3]] * 4), np.int32([0, 1] * 32)
        tensors = int8("transposed", scales=groups.T)
        tensors |= int8("zeros", scales=groups, zero_point=zeros)
        tensors |= int8("order", scales=groups, g_idx=order)
        expected = {
            "transposed": spread(groups, 32),
            "zeros": spread(groups * [1, -2], 32),
            "order": np.tile(groups, 32),
        }
        self.assert_values(self.save(tensors, RBLN | {"group_size": 32}), expected)

    def test_fp8_keeps_the_scale_of_each_row(self):
        tensors = fp8(Q, weight_scale=ROWS) | fp8(K, weight_scale_inv=ROWS[:, None])
        name = self.save(tensors, RBLN | {"weights": "fp8"})
        self.assert_values(name, dict.fromkeys([Q, K], spread(ROWS[:, None], 32)))

    def test_moved_nibbles_stay_nibbles(self):
        """Transposing and sorting columns give each code a byte on the way."""
        words = np.ones((256, 8), np.int32)
        common = {"qzeros": words[:2], "scales": np.arange(128, dtype="f2")}
        common["scales"] = common["scales"].reshape(2, 64)
        order = np.int32([0, 1] * 128)
        for method, tensors in [
            ("awq", {"qweight": words}),
            ("gptq", {"qweight": words.reshape(32, 64), "g_idx": order}),
        ]:
            config = {"quant_method": method, "bits": 4, "group_size": 128}
            name = self.save(module(Q, **common, **tensors), config)
            text = self.canonical(name, passes=["--bq-lower-scales"])
            self.assertIn("<elements = 128, bytes = 68,", text)

    def test_an_unrelated_scale_is_left_alone(self):
        tensors = int8(Q, scale=2) | module("model.norm", scale=[[0, 5]])
        tensors |= module("gate", weight=[[7, 8]], scale=[3])
        name = self.save(tensors, RBLN)
        self.assert_values(name, {"gate": np.float32([[7, 8]])})
        self.assertRegex(self.described(name), r"\ngate.scale +1x1 +32.00 +f32\n")
        self.assertRegex(self.described(name), r"\nmodel.norm.scale +1x2 +32.00 +f32")


class Inputs(SafetensorsTest):
    CONFIG = RBLN | {"weights": "fp8", "activations": "fp8"}

    def test_a_static_scale_rounds_unless_a_precision_is_given(self):
        name = self.save(fp8(weight_scale=1, act_scale=0.25), self.CONFIG)
        self.assertRegex(self.imported(name), r"2.5\d*e-01 : f32\n.*bq.fake_quantize")
        text = self.imported(name, "--activations=bf16")
        self.assertNotIn("fake_quantize", text)
        self.assertIn("to bf16", text)

    def test_a_vector_of_scales_is_reported(self):
        name = self.save(fp8(weight_scale=1, input_scale=[0.5, 4, 2]), self.CONFIG)
        result = self.run_tool("bq-import", name, "--kernels")
        self.assertRegex(result.stdout, r"4.0\d*e\+00 : f32\n.*bq.fake_quantize")
        self.assertEqual(
            result.stderr,
            f"warning: m/model.safetensors: tensor '{Q}.input_scale': activations "
            "round with the greatest of its 3 scales, which is coarser than the "
            "others\n",
        )


class Caches(SafetensorsTest):
    def get_scales(self, tensors, *config, **more):
        """The canonical function that gives the KV scales of layer 0."""
        name = self.save(fp8(K, weight_scale=1) | tensors, *config, **more)
        return self.canonical(name).split("@kv_scales_model_layers_0_self_attn")[1]

    def assert_scales(self, text, keys, values):
        constants = dict(
            line.strip().split(" = arith.constant ")
            for line in text.splitlines()
            if "arith.constant" in line
        )
        returned = text.split("return ")[1].split(" : ")[0].split(", ")
        self.assertEqual([constants[name] for name in returned], [keys, values])

    def test_every_spelling_gives_the_same_ir(self):
        spellings = [
            ("{0}_scale", (), np.float32),
            ("{0}_scale", (1,), BF16),
            ("{0}_scale", (1, 1, 1), np.float16),
            ("{0}_scales", (), np.float32),
            ("qkv_proj.{0}_scale", (1,), BF16),
            ("{0}_proj.{0}_scale", (), np.float32),
            ("{0}_proj.output_scale", (), BF16),
        ]
        texts = {
            self.get_scales(
                {
                    f"{ATTENTION}.{spelling.format(side)}": np.full(shape, scale, dtype)
                    for side, scale in (("k", 0.5), ("v", 0.25))
                }
            )
            for spelling, shape, dtype in spellings
        }
        self.assertEqual(len(texts), 1, texts)
        self.assert_scales(texts.pop(), "5.000000e-01 : f32", "2.500000e-01 : f32")

    def test_a_joint_scale_serves_both(self):
        text = self.get_scales(module(ATTENTION, kv_scale=0.5))
        self.assert_scales(text, "5.000000e-01 : f32", "5.000000e-01 : f32")

    def test_a_joint_scale_stays_per_head(self):
        text = self.get_scales(module(ATTENTION, kv_scale=[1, 2, 4]))
        heads = "dense<[1.000000e+00, 2.000000e+00, 4.000000e+00]> : tensor<3xf32>"
        self.assert_scales(text, heads, heads)

    def test_modelopt_means_1_by_no_scales(self):
        config = {"quant_method": "modelopt", "quant_algo": "FP8"}
        text = self.get_scales({}, config | {"kv_cache_quant_algo": "FP8"})
        self.assert_scales(text, "1.000000e+00 : f32", "1.000000e+00 : f32")


unittest.main()
