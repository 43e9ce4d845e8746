"""Writes GGUF files with the shapes of Llama 3, and random weights."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type
from llama_peer import library
from numpy.typing import NDArray

VOCABULARY, HEADS, KV_HEADS = 128256, 32, 8
rng = np.random.default_rng(0)


class Shape(NamedTuple):
    layers: int
    width: int
    inner: int
    is_tied: bool


SHAPES = {"1B": Shape(16, 2048, 8192, True), "8B": Shape(32, 4096, 14336, False)}
MIXES = {"Q4_0": Type.Q4_0, "Q4_K_M": Type.Q4_K, "Q8_0": Type.Q8_0, "IQ3_S": Type.IQ3_S}


def list_matrices(shape: Shape, mix: str) -> Iterator[tuple[str, int, int, Type]]:
    """The types are those that llama-quantize chooses."""
    base, width = MIXES[mix], shape.width
    head = base if mix == "Q8_0" else Type.Q6_K
    yield "token_embd", VOCABULARY, width, head if shape.is_tied else base
    if not shape.is_tied:
        yield "output", VOCABULARY, width, head
    eighth, keys = shape.layers // 8, width // HEADS * KV_HEADS
    for layer in range(shape.layers):
        is_finer = not eighth <= layer < 7 * eighth or (layer - eighth) % 3 == 2
        down = Type.Q6_K if mix == "Q4_K_M" and is_finer else base
        yield f"blk.{layer}.attn_q", width, width, base
        yield f"blk.{layer}.attn_k", keys, width, base
        yield f"blk.{layer}.attn_v", keys, width, Type.Q4_K if mix == "IQ3_S" else down
        yield f"blk.{layer}.attn_output", width, width, base
        yield f"blk.{layer}.ffn_gate", shape.inner, width, base
        yield f"blk.{layer}.ffn_up", shape.inner, width, base
        yield f"blk.{layer}.ffn_down", width, shape.inner, down


@cache
def make_blocks(kind: Type) -> NDArray[np.uint8]:
    """Encoding every weight would take an hour, so matrices draw on a pool."""
    elements, size = gguf.GGML_QUANT_SIZES[kind]
    values = rng.normal(0, 0.02, 1 << 19).astype(np.float32)
    blocks = np.empty((len(values) // elements, size), np.uint8)
    library.peer_quantize_row(int(kind), values.ctypes, len(values), blocks.ctypes)
    return blocks


def write_random_model(path: Path, shape: Shape, mix: str) -> None:
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(shape.layers)
    writer.add_context_length(131072)
    writer.add_embedding_length(shape.width)
    writer.add_feed_forward_length(shape.inner)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(KV_HEADS)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_rope_freq_base(500000)
    writer.add_vocab_size(VOCABULARY)
    writer.add_tokenizer_model("none")
    ones = np.ones(shape.width, np.float32)
    writer.add_tensor("output_norm.weight", ones)
    for layer in range(shape.layers):
        writer.add_tensor(f"blk.{layer}.attn_norm.weight", ones)
        writer.add_tensor(f"blk.{layer}.ffn_norm.weight", ones)
    for name, rows, columns, kind in list_matrices(shape, mix):
        pool, count = make_blocks(kind), columns // gguf.GGML_QUANT_SIZES[kind][0]
        blocks = pool.take(rng.integers(len(pool), size=rows * count), axis=0)
        writer.add_tensor(f"{name}.weight", blocks.reshape(rows, -1), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
