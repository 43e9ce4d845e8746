# RUN: rm -rf %t && mkdir %t && %python %s %t
"""What is not implemented, or does not add up, is named."""

import itertools
import sys
from pathlib import Path

import numpy as np
from compiled import get_refusal
from tiny import Model

paths = (Path(sys.argv[1], str(number)) for number in itertools.count())


def expect(text, checkpoint, *flags):
    message = get_refusal(checkpoint, *flags)
    assert text in message, f"{text!r} is not in {message!r}"


for name, changes, text in [
    ("llama", {"model_type": "mamba"}, "the architecture 'mamba' is not implemented"),
    ("llama", {"hidden_act": "relu2"}, "the activation 'relu2' is not implemented"),
    ("llama", {"rope_scaling": {"type": "dynamic"}}, "RoPE scaling 'dynamic' is not"),
    ("llama", {"partial_rotary_factor": 0.5}, "'partial_rotary_factor' = 0.5 is not"),
    ("llama", {"num_local_experts": 8}, "'num_local_experts' = 8 is not implemented"),
    ("llama", {"num_key_value_heads": 3}, "4 heads cannot share 3 KV heads"),
    ("llama", {"num_attention_heads": 0}, "must be from 1 to 1024, but is 0"),
    ("llama", {"num_hidden_layers": 10**9}, "'num_hidden_layers' must be from 1 to"),
    ("llama", {"hidden_size": None}, "none of the keys hidden_size, n_embd"),
    ("llama", {"rms_norm_eps": "small"}, "'rms_norm_eps' must be a number"),
    ("llama", {"head_dim": 15}, "RoPE needs an even head size, not 15"),
    ("llama", {"head_dim": 32}, "q_proj.weight': it is 64x64, but the model's other"),
    (
        "llama",
        {"num_hidden_layers": 4},
        "layers.3.input_layernorm.weight': it is missing",
    ),
    ("llama", {"num_hidden_layers": 2}, "nothing consumes it: llama models"),
    ("llama", {"model_type": "qwen3"}, "q_norm.weight': it is missing, and qwen3"),
    ("llama", {"model_type": "qwen2"}, "q_proj.bias': it is missing, and qwen2"),
    ("llama", {"mlp_bias": True}, "gate_proj.bias': it is missing"),
    ("qwen3", {"model_type": "llama"}, "k_norm.weight': nothing consumes it"),
    ("qwen2", {"layer_types": ["chunked"] * 3}, "the layer type 'chunked' is not"),
    ("llama3", {"tie_word_embeddings": False}, "'lm_head.weight': it is missing"),
    ("gpt2", {"add_cross_attention": True}, "'add_cross_attention' = true is not"),
    ("gpt2", {"n_positions": 601}, "wpe.weight': it is 600x64"),
    ("qwen3-moe", {"num_experts": 7}, "gate.weight': it is 6x64"),
    ("qwen3-moe", {"num_experts_per_tok": 7}, "must be from 1 to 6, but is 7"),
]:
    model = Model.make(name)
    model.config = model.config | changes
    expect(text, model.save(next(paths)))

model = Model.make("llama")
expect("the architecture 'rwkv7' is not", model.save_gguf(next(paths), "rwkv7"))
partial = model.save_gguf(next(paths), adjust=lambda w: w.add_rope_dimension_count(8))
expect("'rope.dimension_count' = 8 is not implemented", partial)

folder = model.save(next(paths))
expect("cannot make a KV cache of 'q3': no format", folder, "--kv-cache=q3")
expect("a model needs at least one layer", folder, "--layers=0")
expect("cannot make a KV cache of 'q4_k'", folder, "--kv-cache=q4_k")
expect("--model and --kv-cache are for a whole model", folder, "--tensors=q_proj")
expect("--quantize='q9' names no format", folder, "--quantize=q9")
expect("names a format without an encoder", folder, "--quantize=q4_k")
expect("--quantize='ffn=q8_0' matches no matrix", folder, "--quantize=ffn=q8_0")
expect("has no regular expression", folder, "--quantize=(=q8_0")
expect(
    "'model.layers.0.mlp.down_proj.weight': a row of 96 elements is not a whole number "
    "of q2_0's blocks of 64; give it another with a later --quantize=REGEX=FORMAT; the "
    "same holds for 'model.layers.1.mlp.down_proj.weight', 'model.layers.2.mlp.down",
    folder,
    "--quantize=q2_0",
)
short = next(paths)
np.zeros(10, np.uint8).tofile(short)
expect(
    "take 6868 bytes, but the file has 10",
    folder,
    f"--replace=lm_head.weight=q8_0:{short}",
)
expect("names no tensor", folder, f"--replace=head=q8_0:{short}")
expect("is not of the form NAME=FORMAT:FILE", folder, "--replace=lm_head.weight")
(folder / "config.json").unlink()
expect("config.json: No such file", folder)
