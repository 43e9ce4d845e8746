# RUN: rm -rf %t && mkdir %t && cd %t && %python %s %source_root/docs
# RUN: bq-compile %source_root/docs/examples/paged.mlir -o paged.so
# RUN: %cc -I. %source_root/docs/examples/paged.c ./paged.so -o paged
# RUN: ./paged | FileCheck %s
#
# CHECK: step: sequence 0 needs a page, but all 4 of the cache's are in use; growing
# (40 + 24 * 9) / 64 and (40 - 24 * 7) / 64:
# CHECK-NEXT: means: 4.0 and -2.0
"""Runs Attention.md's example, and every function that its tables name."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
from attention_oracle import ATTENTION_LIMIT, attend, store
from contract import assert_nmse, assert_same_bits, gaussian
from library import Machine, fails

docs = Path(sys.argv[1])
page = (docs / "Attention.md").read_text()
unrun = set(re.findall(r"\| `@(\w+)` \|", page))
machine, rng = Machine(), np.random.default_rng(0)


def call(library, name, *arguments):
    unrun.discard(name)
    return getattr(library, name)(*arguments)


def assert_batch(what, actual, q, k, v, **options):
    """A mask or a bias has a batch, and `k` and `v` may be ragged."""
    expected = []
    for b in range(len(q)):
        arrays = {n: options[n][b] for n in ("mask", "bias") if n in options}
        expected.append(attend(q[b], k[b], v[b], **options | arrays)[0])
    assert_nmse(actual, np.stack(expected), ATTENTION_LIMIT["f32"], what)


def check_first_examples():
    q, (k, v) = gaussian(rng, 30, 32, 128), gaussian(rng, 2, 100, 8, 128)
    expected, _ = attend(q, store(k, "f8_e4m3"), store(v, "f8_e4m3"), causal=True)
    command = ["bq-run", docs / "examples/fp8-attention.mlir", "--function=attend"]
    for name, array in {"q": q, "k": k, "v": v}.items():
        np.save(name, array)
        command.append(f"--input={name}.npy")
    subprocess.run([*command, "--output=y.npy"], check=True)
    assert_nmse(np.load("y.npy"), expected, ATTENTION_LIMIT["bf16"], "fp8-attention")

    with machine.load("".join(re.findall("```mlir\n(.*?)```", page, re.S))) as library:
        cache = library.new_cache(100)
        library.step(cache, gaussian(rng, 70, 32, 128), k[:70], v[:70])
        steps = zip(q[:, None], k[70:, None], v[70:, None], strict=True)
        actual = np.vstack([library.step(cache, *step) for step in steps])
        assert_nmse(actual, expected, ATTENTION_LIMIT["bf16"], "step")
        library.destroy(cache)


def check_ipex_llm(library):
    q = np.float16(gaussian(rng, 2, 9, 8, 96))
    k, v = (np.float16(gaussian(rng, 2, 600, 2, size)) for size in (96, 64))
    cache = call(library, "init_fp8_kv_cache", 2, 20)
    assert call(library, "append_fp8_kv_cache", cache, k[:, :20], v[:, :20]) == 532
    assert call(library, "append_fp8_kv_cache", cache, k[:, 20:], v[:, 20:]) == 1112
    held = [store(x, "f8_e5m2_truncated") for x in (k, v)]
    restored = call(library, "restore_fp8_kv_cache", cache, 1, 600)
    for actual, expected in zip(restored, held, strict=True):
        assert_same_bits(actual, expected[1], "restore_fp8_kv_cache")

    mask = np.where(rng.random((2, 1, 9, 640)) < 0.8, 0, np.finfo(np.float16).min)
    for suffix in "", "_causal":
        options = {"bias": mask, "scale": 0.125, "causal": bool(suffix)}
        actual = call(library, "sdp" + suffix, q, k, v, mask, 0.125)
        assert_batch("sdp" + suffix, actual, q, k, v, **options)
        actual = call(library, "sdp_fp8" + suffix, q, cache, mask, 0.125)
        assert_batch("sdp_fp8" + suffix, actual, q, *held, **options)
    library.destroy(cache)


def draw_step(batch, tokens):
    return gaussian(rng, batch, tokens, 8, 64), *gaussian(rng, 2, batch, tokens, 2, 64)


def check_paged(library, cache):
    """The oracle keeps optimum-rbln's cache, whose blocks the table names."""
    scales = {"scale": 0.125, "key_scale": 0.5, "value_scale": 0.25}
    table, blocks = np.array([[5, 2, -1], [0, 7, -1]]), np.zeros((2, 8, 128, 2, 64))

    def step(name, positions, tokens, mask, *flags, causal=False):
        q, k, v = draw_step(len(positions), tokens)
        operands = table, positions, q, k, v, *scales.values(), mask, *flags
        actual, held = call(library, name, cache, *operands), []
        for b, position in enumerate(positions):
            block, slot = np.divmod(np.arange(position + tokens), 128)
            new = store(np.stack([k[b] / 0.5, v[b] / 0.25]), "f8_e4m3")
            blocks[:, table[b, block[position:]], slot[position:]] = new
            held.append(blocks[:, table[b, block], slot])
        k, v = zip(*held, strict=True)
        assert_batch(name, actual, q, k, v, mask=mask, causal=causal, **scales)
        return q, actual

    padding = rng.random((2, 1, 1, 384)) < 0.9
    step("paged_attn", [0, 0], 128, rng.random((2, 1, 128, 384)) < 0.5)
    step("paged_causal_attn", [128], 64, padding[:1], True)
    step("paged_causal_attn", [150], 64, padding[:1], False, causal=True)
    step("paged_attn", [214, 100], 1, padding)
    q, whole = step(
        "paged_causal_attn", [215, 101], 1, padding | True, False, causal=True
    )

    operands = table, [216, 102], q, *scales.values()
    parts = [call(library, "partition", cache, *operands, n, n + 128) for n in (0, 128)]
    outputs, logs = map(np.float64, zip(*parts, strict=True))
    weights = np.exp(logs - np.logaddexp.reduce(logs))[..., None]
    assert_nmse((weights * outputs).sum(0), whole, ATTENTION_LIMIT["f32"], "partition")

    # Requests leave the batch, change places and come back. Some of the padding
    # names pages that are written to.
    for rows, positions in [
        ([[1, 0, 0], [0, 7, -1]], [0, 102]),
        ([[0, 7, -1]], [103]),
        ([[5, 2, 1], [1, 5, 5]], [216, 1]),
        ([[0, 7, -1]], [104]),
    ]:
        table = np.array(rows)
        step("paged_attn", positions, 1, padding[: len(rows)] | True)
    table = np.array([[0], [0]])
    with fails("cannot write to page 0, which the caller's block table names 2 times"):
        step("paged_attn", [105, 105], 1, padding)
    with fails("sequence 0 needs more than the 1 pages in its row"):
        step("paged_attn", [128], 1, padding[:1])


def check_window(library, cache):
    held = np.zeros((2, 2, 0, 2, 64), np.float16)
    for tokens in 64, 64, 9, 1, 1:
        q, k, v = draw_step(2, tokens)
        actual = call(library, "paged_sliding_window_attn", cache, q, k, v, 0.125)
        held = np.concatenate([held[:, :, -48:], np.float16([k, v])], axis=2)
        assert_batch("window", actual, q, *held, scale=0.125, causal=True, window=48)


def check_additive(library, cache):
    held = [draw_step(1, tokens)[1:] for tokens in (30, 17)]
    for sequence, pair in enumerate(held):
        call(library, "cache_update", cache, sequence, 0, *pair)
    _, *patch = draw_step(1, 5)
    call(library, "cache_update", cache, 0, 14, *patch)
    for x, new in zip(held[0], patch, strict=True):
        x[:, 14:19] = new

    (q, *new), bias = draw_step(2, 1), gaussian(rng, 2, 8, 1, 64)
    actual = call(library, "paged_add_softmax_attn", cache, [30, 17], q, *new, 1, bias)
    k, v = (
        [np.float16([*held[b][side][0], *new[side][b]]) for b in range(2)]
        for side in range(2)
    )
    assert_batch("paged_add_softmax_attn", actual, q, k, v, scale=1, bias=bias)


check_first_examples()
with machine.load((docs / "examples/ipex-llm.mlir").read_text()) as library:
    check_ipex_llm(library)
with machine.load((docs / "examples/optimum-rbln.mlir").read_text()) as library:
    checks = check_paged, check_window, check_additive
    for check, cache in zip(checks, library.new_caches(2, 1024, 64), strict=True):
        check(library, cache)
        library.destroy(cache)
assert not unrun, unrun
