"""Tiny random models, as transformers and llama.cpp's converter save them."""

import json
from dataclasses import dataclass

import gguf
import numpy as np
from oracle import get_frequencies, get_head_size
from safetensors.numpy import save_file

VOCABULARY, WIDTH, INNER, LAYERS = 101, 64, 96, 3
COMMON = {
    "vocab_size": VOCABULARY,
    "hidden_size": WIDTH,
    "intermediate_size": INNER,
    "num_hidden_layers": LAYERS,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 600,
    "rms_norm_eps": 1e-3,
    "tie_word_embeddings": False,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
GPT2 = {
    "model_type": "gpt2",
    "vocab_size": VOCABULARY,
    "n_embd": WIDTH,
    "n_layer": LAYERS,
    "n_head": 4,
    "n_positions": 600,
    "layer_norm_epsilon": 1e-3,
    "activation_function": "gelu_new",
    "bos_token_id": 1,
    "eos_token_id": 2,
}
ORIGINAL = {"factor": 8.0, "original_max_position_embeddings": 75}
LLAMA3 = {"rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 4.0}
MOE = {"num_experts": 6, "num_experts_per_tok": 2, "moe_intermediate_size": 32}
CONFIGS = {
    "gpt2": GPT2,
    "gpt2-erf": GPT2
    | {"activation_function": "gelu", "scale_attn_by_inverse_layer_idx": True},
    "llama": COMMON | {"model_type": "llama"},
    "llama3": COMMON
    | {"model_type": "llama", "tie_word_embeddings": True, "rope_theta": 500.0}
    | {"rope_scaling": LLAMA3 | ORIGINAL, "head_dim": 24},
    "mistral": COMMON
    | {"model_type": "mistral", "sliding_window": 7}
    | {"rope_scaling": {"type": "linear", "factor": 2.0}},
    "qwen2": COMMON
    | {"model_type": "qwen2", "use_sliding_window": True, "sliding_window": 9}
    | {"max_window_layers": 2},
    "qwen3": COMMON
    | {"model_type": "qwen3", "head_dim": 32, "sliding_window": 9}
    | {"rope_parameters": {"rope_type": "yarn", "rope_theta": 1e3} | ORIGINAL},
    "qwen3-moe": COMMON | MOE | {"model_type": "qwen3_moe", "norm_topk_prob": True},
    "qwen3-mixed": COMMON
    | MOE
    | {"model_type": "qwen3_moe", "norm_topk_prob": False, "mlp_only_layers": [1]},
}


class Tensors(dict):
    def __init__(self):
        self.rng = np.random.default_rng(0)

    def add(self, name, *shape, mean=0.0, spread=0.3):
        self[name] = np.float32(self.rng.normal(mean, spread, shape))

    def add_norm(self, module, size, bias=False):
        self.add(f"{module}.weight", size, mean=1.0)
        if bias:
            self.add(f"{module}.bias", size)

    def add_linear(self, module, rows, columns, bias=False, transposed=False):
        shape = (columns, rows) if transposed else (rows, columns)
        self.add(f"{module}.weight", *shape, spread=columns**-0.5)
        if bias:
            self.add(f"{module}.bias", rows)

    def add_gated(self, module, width, inner):
        self.add_linear(f"{module}.gate_proj", inner, width)
        self.add_linear(f"{module}.up_proj", inner, width)
        self.add_linear(f"{module}.down_proj", width, inner)


def make_gpt2(config):
    t = Tensors()
    t.add("transformer.wte.weight", VOCABULARY, WIDTH)
    t.add("transformer.wpe.weight", config["n_positions"], WIDTH)
    t.add_norm("transformer.ln_f", WIDTH, bias=True)
    shapes = {"attn.c_attn": (3, 1), "attn.c_proj": (1, 1)}
    shapes |= {"mlp.c_fc": (4, 1), "mlp.c_proj": (1, 4)}
    for layer in (f"transformer.h.{number}" for number in range(LAYERS)):
        t.add_norm(f"{layer}.ln_1", WIDTH, bias=True)
        t.add_norm(f"{layer}.ln_2", WIDTH, bias=True)
        for name, (rows, columns) in shapes.items():
            t.add_linear(f"{layer}.{name}", rows * WIDTH, columns * WIDTH, True, True)
    return t


def make_llama(config):
    t, kind, size = Tensors(), config["model_type"], get_head_size(config)
    width = config["hidden_size"]
    queries = config["num_attention_heads"] * size
    keys = config["num_key_value_heads"] * size
    t.add("model.embed_tokens.weight", VOCABULARY, width)
    t.add_norm("model.norm", width)
    if not config["tie_word_embeddings"]:
        t.add_linear("lm_head", VOCABULARY, width)
    for number in range(config["num_hidden_layers"]):
        layer = f"model.layers.{number}"
        t.add_norm(f"{layer}.input_layernorm", width)
        t.add_norm(f"{layer}.post_attention_layernorm", width)
        for name, rows in ("q", queries), ("k", keys), ("v", keys):
            t.add_linear(f"{layer}.self_attn.{name}_proj", rows, width, kind == "qwen2")
        t.add_linear(f"{layer}.self_attn.o_proj", width, queries)
        if kind.startswith("qwen3"):
            t.add_norm(f"{layer}.self_attn.q_norm", size)
            t.add_norm(f"{layer}.self_attn.k_norm", size)
        if kind != "qwen3_moe" or number in config.get("mlp_only_layers", []):
            t.add_gated(f"{layer}.mlp", width, config["intermediate_size"])
            continue
        t.add_linear(f"{layer}.mlp.gate", config["num_experts"], width)
        for expert in range(config["num_experts"]):
            inner = config["moe_intermediate_size"]
            t.add_gated(f"{layer}.mlp.experts.{expert}", width, inner)
    return t


def stack_experts(tensors):
    """The same, with a tensor of rank 3 for each projection of all experts."""
    result = {}
    for name, data in tensors.items():
        before, found, after = name.partition(".experts.")
        if found:
            stacked = f"{before}.experts.{after.split('.', 1)[1]}"
            result[stacked] = np.array([*result.get(stacked, []), data])
        else:
            result[name] = data
    return result


def fuse_experts(tensors):
    """The same, as transformers holds experts in memory."""
    result = stack_experts(tensors)
    for name in [name for name in result if name.endswith("experts.up_proj.weight")]:
        stem = name.removesuffix("up_proj.weight")
        halves = result.pop(stem + "gate_proj.weight"), result.pop(name)
        result[stem + "gate_up_proj"] = np.concatenate(halves, axis=1)
        result[stem + "down_proj"] = result.pop(stem + "down_proj.weight")
    return result


def describe_rope(writer, config):
    scaling = config.get("rope_parameters") or config.get("rope_scaling") or {}
    writer.add_rope_freq_base(scaling.get("rope_theta", config.get("rope_theta", 1e4)))
    kind = scaling.get("rope_type", scaling.get("type"))
    if kind == "llama3":
        plain = get_frequencies(config | {"rope_scaling": None})[0]
        divisors = np.float32(plain / get_frequencies(config)[0])
        writer.add_tensor("rope_freqs.weight", divisors)
    elif kind:
        writer.add_rope_scaling_type(gguf.RopeScalingType(kind))
        writer.add_rope_scaling_factor(scaling["factor"])
    if kind == "yarn":
        writer.add_rope_scaling_orig_ctx_len(
            scaling["original_max_position_embeddings"]
        )


def describe(writer, config):
    writer.add_block_count(config.get("num_hidden_layers", LAYERS))
    writer.add_context_length(config.get("max_position_embeddings", 600))
    writer.add_embedding_length(config.get("hidden_size", WIDTH))
    writer.add_head_count(config.get("num_attention_heads", 4))
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    if config["model_type"] == "gpt2":
        writer.add_layer_norm_eps(config["layer_norm_epsilon"])
        return
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_key_length(get_head_size(config))
    describe_rope(writer, config)
    if "num_experts" in config:
        writer.add_expert_count(config["num_experts"])
        writer.add_expert_used_count(config["num_experts_per_tok"])


@dataclass
class Model:
    config: dict
    tensors: dict

    @classmethod
    def make(cls, name, **changes):
        config = CONFIGS[name] | changes
        make = make_gpt2 if config["model_type"] == "gpt2" else make_llama
        return cls(config, dict(make(config)))

    def save(self, folder):
        folder.mkdir()
        (folder / "config.json").write_text(json.dumps(self.config))
        tensors = {name: np.array(t, order="C") for name, t in self.tensors.items()}
        save_file(tensors, folder / "model.safetensors", {"format": "pt"})
        return folder

    def save_gguf(self, path, architecture=None, adjust=lambda writer: None):
        kind = self.config["model_type"].replace("_", "")
        number = next(k for k, name in gguf.MODEL_ARCH_NAMES.items() if name == kind)
        names = gguf.get_tensor_name_map(number, LAYERS)
        writer = gguf.GGUFWriter(path, architecture or kind)
        describe(writer, self.config)
        adjust(writer)
        for name, data in stack_experts(self.tensors).items():
            if ".c_" in name:
                data = data.T
            if kind == "llama" and ("q_proj" in name or "k_proj" in name):
                halves = data.reshape(-1, 2, get_head_size(self.config) // 2, WIDTH)
                data = halves.swapaxes(1, 2).reshape(data.shape)
            name = names.get_name(name, (".weight", ".bias"))
            writer.add_tensor(name, np.ascontiguousarray(data))
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        return path
