# RUN: %python %s
"""Whatever is wrong with a weight's scales is an error that names the tensor."""

import unittest

import numpy as np
from handmade_safetensors import ATTENTION, FP8, K, Q, SafetensorsTest, fp8, module

DYNAMIC = {"quant_method": "fp8", "activation_scheme": "dynamic"}
STATIC = DYNAMIC | {"activation_scheme": "static"}
GPTQ = {"quant_method": "gptq", "bits": 4, "group_size": 32}
RBLN = {"format": "rbln", "weights": "int8"}


def gptq(**changes):
    tensors = {
        "qweight": np.ones((8, 8), np.int32),
        "qzeros": np.ones((2, 1), np.int32),
        "scales": np.ones((2, 8), np.float16),
    }
    return module(Q, **{k: v for k, v in (tensors | changes).items() if v is not None})


def compressed(weights=(), **more):
    weights = {"type": "float", "num_bits": 8, "strategy": "channel"} | dict(weights)
    groups = {"group_0": {"targets": ["Linear"], "weights": weights}}
    return {"quant_method": "compressed-tensors", "config_groups": groups} | more


class Checks(SafetensorsTest):
    def check(self, tensors, config, tensor, cause, **more):
        self.assert_tensor_refused(self.save(tensors, config, **more), tensor, cause)


class Weights(Checks):
    def test_missing(self):
        self.check(
            fp8(Q, weight_scale=1) | fp8(K),
            DYNAMIC,
            f"{K}.weight",
            "its scale is missing",
        )
        codes = module(Q, weight=np.ones((4, 32), np.int8))
        self.check(codes, RBLN, f"{Q}.weight", "its scale is missing")
        for tensors, config, tensor, what in [
            (fp8(weight_scale=1), STATIC, "weight", "input scale"),
            (gptq(qzeros=None), GPTQ, "qweight", "zero point"),
            (gptq(), GPTQ | {"desc_act": True}, "qweight", "group index"),
        ]:
            self.check(tensors, config, f"{Q}.{tensor}", f"its {what} is missing")

    def test_duplicate(self):
        self.check(
            fp8(scale=1, weight_scale=2),
            DYNAMIC,
            f"{Q}.weight_scale",
            f"it is a second scale, beside '{Q}.scale'",
        )

    def test_not_finite(self):
        for value, dtype in (np.nan, FP8), (np.inf, "f2"), (-np.inf, "f4"):
            self.check(
                fp8(weight_scale=np.array([1, 1, value, 1], dtype)),
                DYNAMIC,
                f"{Q}.weight_scale",
                f"a scale must be finite, but element 2 is {value}",
            )

    def test_zero(self):
        self.check(
            fp8(weight_scale=0),
            DYNAMIC,
            f"{Q}.weight_scale",
            "it is zero throughout, though its codes are not",
        )
        self.check(
            fp8(weight_scale=1, input_scale=0),
            STATIC,
            f"{Q}.input_scale",
            "a scale must be positive, but element 0 is 0",
        )
        self.imported(self.save(fp8(weight_scale=[1, 0, 1, 1]), DYNAMIC))

    def test_shape(self):
        codes = np.ones((4, 96), np.int8)
        for shape in [3], [2, 4], [4, 2], [4, 3, 2]:
            self.check(
                module(Q, weight=codes, scale=np.ones(shape, "f4")),
                RBLN,
                f"{Q}.scale",
                f"it is F32 {shape}, but 4x96 codes need one scale or one for each "
                "row, since no config gives a group or block size",
            )
        self.check(
            gptq(),
            GPTQ | {"group_size": 16},
            f"{Q}.scales",
            "it is F16 [2, 8], but 8x64 codes need 8x4 scales, one for each 1x16",
        )
        self.check(
            gptq(qzeros=np.ones((3, 1), np.int32)),
            GPTQ,
            f"{Q}.qzeros",
            "it is I32 [3, 1], which does not fit the scale's F16 [2, 8]",
        )

    def test_group_out_of_range(self):
        self.check(
            gptq(g_idx=np.int32([0] * 63 + [2])),
            GPTQ,
            f"{Q}.g_idx",
            "there are groups 0 to 1, but column 63 names 2",
        )

    def test_nothing_consumes_it(self):
        self.check(
            fp8(weight_scale=1) | module("lm_head", weight=[[1]], weight_scale=2),
            DYNAMIC,
            "lm_head.weight_scale",
            "nothing consumes it: 'lm_head' has no quantized weight",
        )
        for key, what in [
            ("weight_scale_2", "global scale"),
            ("weight_zero_point", "zero point"),
            ("input_scale", "input scale"),
            ("magic_scale", "tensor"),
        ]:
            self.check(
                fp8(weight_scale=1, **{key: 2}),
                DYNAMIC,
                f"{Q}.{key}",
                f"nothing consumes it: the scheme of '{Q}.weight' has no such {what}",
            )

    def test_zero_point_of_a_symmetric_weight(self):
        self.check(
            fp8(weight_scale=1, weight_zero_point=np.int8([3])),
            compressed(),
            f"{Q}.weight_zero_point",
            "it is not zero, but the config says that the weight is symmetric",
        )

    def test_config_and_tensors_disagree(self):
        floats = module(Q, weight=np.ones((4, 32), "f2"))
        for config in RBLN, GPTQ:
            cause = "it is F16, but m/config.json says that it is quantized"
            self.check(floats, config, f"{Q}.weight", cause)
        cause = "it is quantized, but no config file beside it says how"
        self.check(gptq(), None, f"{Q}.qweight", cause)
        cause = "it is quantized, but m/config.json leaves it out"
        config = compressed(ignore=["re:.*q_proj"])
        self.check(fp8(weight_scale=1), config, f"{Q}.weight", cause)

    def test_earliest_pattern_counts(self):
        patterns = ["*q_proj", "*.0.*", "model.*"]
        for order in patterns, patterns[::-1]:
            layers = {key: {"quant_algo": f"a{n}"} for n, key in enumerate(order)}
            self.check(
                fp8(weight_scale=1),
                {"quant_method": "modelopt", "quantized_layers": layers},
                f"{Q}.weight",
                "the algorithm 'a0' is not supported",
            )

    def test_unsupported_schemes(self):
        for config, what in [
            ({"quant_method": "hqq"}, "the method 'hqq'"),
            (GPTQ | {"checkpoint_format": "marlin"}, "the format 'marlin'"),
            ({"quant_method": "awq", "version": "GEMV"}, "the version 'gemv'"),
            ({"quant_method": "awq", "bits": 8}, "AWQ with 8 bits"),
            ({"quant_method": "modelopt", "quant_algo": "X"}, "the algorithm 'x'"),
            ({"load_in_4bit": False, "load_in_8bit": True}, "'load_in_8bit'"),
            (compressed(format="mxfp8-quantized"), "the format 'mxfp8-quantized'"),
            (compressed({"strategy": "token"}), "the strategy 'token'"),
            (compressed(transform_config={"a": 1}), "a 'transform_config'"),
            (
                compressed(sparsity_config={"format": "sparse-24-bitmask"}),
                "the sparsity format 'sparse-24-bitmask'",
            ),
        ]:
            self.check(gptq(), config, f"{Q}.qweight", f"{what} is not supported")
        cause = "codes of 5 bits are not supported in this layout"
        self.check(gptq(), GPTQ | {"bits": 5}, f"{Q}.qweight", cause)


class Caches(Checks):
    def check_cache(self, tensor, cause, config=(), **scales):
        tensors = fp8(K, weight_scale=1) | module(ATTENTION, **scales)
        self.check(tensors, DYNAMIC, f"{ATTENTION}.{tensor}", cause, **dict(config))

    def test_one_of_two(self):
        cause = "the V scale that goes with it is missing"
        self.check_cache("k_scale", cause, k_scale=1)

    def test_ambiguous(self):
        cause = "it is ambiguous: two scales could be for K and V, or for two heads"
        self.check_cache("kv_scale", cause, kv_scale=[1, 2])

    def test_joint_beside_separate(self):
        cause = f"it is a second KV scale, beside '{ATTENTION}.k_scale'"
        self.check_cache("kv_scale", cause, kv_scale=1, k_scale=1, v_scale=1)

    def test_other_number_of_heads(self):
        cause = "it has 3 scales, but the config has 2 KV heads"
        self.check_cache(
            "kv_scale", cause, {"num_key_value_heads": 2}, kv_scale=[1] * 3
        )

    def test_not_positive(self):
        cause = "a scale must be positive, but element 0 is 0"
        self.check_cache("v_scale", cause, k_scale=1, v_scale=0)

    def test_offset(self):
        cause = "a KV cache with an offset is not supported"
        self.check_cache("k_zero_point", cause, kv_scale=1, k_zero_point=1)

    def test_model_without_weights(self):
        name = self.save(
            module(ATTENTION, kv_scale=1),
            model_type="llama",
            num_hidden_layers=1,
            hidden_size=64,
            num_attention_heads=2,
            max_position_embeddings=8,
        )
        self.assertEqual(
            self.refusal("bq-import", name, "--model", "-o", "m.mlir"),
            "error: m/config.json: tensor 'model.embed_tokens.weight': it is missing, "
            "and llama models need it",
        )

    def test_missing_in_one_layer_or_in_all(self):
        later = "model.layers.1.self_attn"
        tensors = fp8(K, weight_scale=1) | fp8(f"{later}.k_proj", weight_scale=1)
        self.check(
            tensors | module(ATTENTION, kv_scale=1),
            DYNAMIC,
            f"{later}.k_proj.weight",
            f"the KV scales of '{later}' are missing, though other layers have them",
        )
        self.check(
            tensors,
            DYNAMIC | {"kv_cache_scheme": "static"},
            f"{K}.weight",
            f"the KV scales of '{ATTENTION}' are missing, though the config declares "
            "a quantized cache",
        )


unittest.main()
