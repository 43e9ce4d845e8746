"""Decoders in float64. `tools/check --all` holds these to transformers."""

import math

import numpy as np

ACTIVATIONS = {
    "silu": lambda x: x / (1 + np.exp(-x)),
    "gelu": lambda x: x * (1 + np.vectorize(math.erf)(x / 2**0.5)) / 2,
    "gelu_new": lambda x: (
        x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))) / 2
    ),
}


def get_head_size(config):
    return config.get(
        "head_dim", config["hidden_size"] // config["num_attention_heads"]
    )


def get_frequencies(config):
    """Radians per position for each pair, and the magnitude of a rotation."""
    scaling = config.get("rope_parameters") or config.get("rope_scaling") or {}
    base = scaling.get("rope_theta", config.get("rope_theta", 1e4))
    size, factor = get_head_size(config), scaling.get("factor", 1)
    plain = base ** (-np.arange(0, size, 2) / size)
    original = scaling.get("original_max_position_embeddings")
    match scaling.get("rope_type"):
        case "llama3":
            limits = scaling["low_freq_factor"], scaling["high_freq_factor"]
            turns = original * plain / (2 * np.pi)
            return plain * np.interp(turns, limits, (1 / factor, 1)), 1
        case "yarn":
            fast, slow = (
                size * np.log(original / (turns * 2 * np.pi)) / (2 * np.log(base))
                for turns in (32, 1)
            )
            limits = max(np.floor(fast), 0), min(np.ceil(slow), size - 1)
            factors = np.interp(np.arange(size // 2), limits, (1, 1 / factor))
            return plain * factors, 1 + 0.1 * np.log(factor)
    return plain / factor, 1


def softmax(x):
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


class Oracle:
    """`store(name, x)` gives what a cache gives back of keys or values."""

    def __init__(self, model, store=lambda name, x: x):
        self.config, self.store = model.config, store
        self.tensors = {name: np.float64(t) for name, t in model.tensors.items()}

    def linear(self, module, x):
        weight = self.tensors[f"{module}.weight"]
        bias = self.tensors.get(f"{module}.bias", 0)
        return x @ (weight if ".c_" in module else weight.T) + bias

    def norm(self, module, x):
        epsilon = self.config.get("rms_norm_eps")
        if not epsilon:
            x = x - x.mean(-1, keepdims=True)
            epsilon = self.config["layer_norm_epsilon"]
        x = x / np.sqrt((x**2).mean(-1, keepdims=True) + epsilon)
        bias = self.tensors.get(f"{module}.bias", 0)
        return x * self.tensors[f"{module}.weight"] + bias

    def attend(self, module, q, k, v, window=np.inf, factor=1):
        k, v = self.store(f"{module}.k", k), self.store(f"{module}.v", v)
        k, v = (np.repeat(x, q.shape[1] // x.shape[1], axis=1) for x in (k, v))
        logits = np.einsum("ihd,jhd->hij", q, k) * factor / np.sqrt(q.shape[2])
        distance = np.subtract.outer(range(len(q)), range(len(q)))
        logits[:, (distance < 0) | (distance >= window)] = -np.inf
        return np.einsum("hij,jhd->ihd", softmax(logits), v).reshape(len(q), -1)

    def run_gpt2(self, tokens):
        table = self.tensors["transformer.wte.weight"]
        x = table[tokens] + self.tensors["transformer.wpe.weight"][: len(tokens)]
        activate = ACTIVATIONS[self.config["activation_function"]]
        for number in range(self.config["n_layer"]):
            layer = f"transformer.h.{number}"
            qkv = self.linear(f"{layer}.attn.c_attn", self.norm(f"{layer}.ln_1", x))
            qkv = qkv.reshape(len(x), 3, self.config["n_head"], -1).swapaxes(0, 1)
            by_layer = self.config.get("scale_attn_by_inverse_layer_idx")
            heads = self.attend(layer, *qkv, factor=1 / (number + 1 if by_layer else 1))
            x = x + self.linear(f"{layer}.attn.c_proj", heads)
            inner = self.linear(f"{layer}.mlp.c_fc", self.norm(f"{layer}.ln_2", x))
            x = x + self.linear(f"{layer}.mlp.c_proj", activate(inner))
        return self.norm("transformer.ln_f", x) @ table.T

    def get_heads(self, attention, name, x):
        heads = self.linear(f"{attention}.{name}_proj", x)
        heads = heads.reshape(len(x), -1, get_head_size(self.config))
        if name == "v":
            return heads
        if f"{attention}.{name}_norm.weight" in self.tensors:
            heads = self.norm(f"{attention}.{name}_norm", heads)
        frequencies, magnitude = get_frequencies(self.config)
        real, imaginary = np.split(heads, 2, axis=-1)
        angles = np.arange(len(x))[:, None, None] * frequencies
        turned = (real + 1j * imaginary) * np.exp(1j * angles) * magnitude
        return np.concatenate([turned.real, turned.imag], axis=-1)

    def get_window(self, number):
        config = self.config
        slides = config.get("use_sliding_window", config["model_type"] == "mistral")
        if slides and number >= config.get("max_window_layers", 0):
            return config["sliding_window"]
        return np.inf

    def feed(self, module, x):
        if f"{module}.gate.weight" not in self.tensors:
            gate = ACTIVATIONS["silu"](self.linear(f"{module}.gate_proj", x))
            inner = gate * self.linear(f"{module}.up_proj", x)
            return self.linear(f"{module}.down_proj", inner)
        shares = softmax(self.linear(f"{module}.gate", x))
        least = np.sort(shares)[:, -self.config["num_experts_per_tok"], None]
        shares[shares < least] = 0
        if self.config["norm_topk_prob"]:
            shares /= shares.sum(1, keepdims=True)
        return sum(
            share[:, None] * self.feed(f"{module}.experts.{expert}", x)
            for expert, share in enumerate(shares.T)
        )

    def __call__(self, tokens):
        if self.config["model_type"] == "gpt2":
            return self.run_gpt2(tokens)
        table = self.tensors["model.embed_tokens.weight"]
        x = table[tokens]
        for number in range(self.config["num_hidden_layers"]):
            layer = f"model.layers.{number}"
            attention = f"{layer}.self_attn"
            normed = self.norm(f"{layer}.input_layernorm", x)
            qkv = (self.get_heads(attention, name, normed) for name in "qkv")
            heads = self.attend(attention, *qkv, self.get_window(number))
            x = x + self.linear(f"{attention}.o_proj", heads)
            normed = self.norm(f"{layer}.post_attention_layernorm", x)
            x = x + self.feed(f"{layer}.mlp", normed)
        return self.norm("model.norm", x) @ self.tensors.get("lm_head.weight", table).T
